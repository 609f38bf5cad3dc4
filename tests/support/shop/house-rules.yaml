apiVersion: harnessweaver/v1
kind: Profile
metadata: {name: house-rules, version: 1.0.0}
guardrails:
  input: [{id: pii, use: pii.regex, action: redact}]
policy:
  rules:
    - {id: cap, when: "tool.name == 'pay' && args.usd > 900", effect: deny, reason: Refunds stop at $900}
