apiVersion: harnessweaver/v1
kind: Harness
metadata:
  name: shop
  description: Puts approvals in front of an MCP server. Above $100, finance decides.

models:
  # Only for agents that send their model calls here too. This one needs no key.
  # `--env openai` and `--env anthropic` switch to a real one.
  provider: scripted
  default: main
  replies: ["(Stand-in model) The gateway works. Serve it with --env openai or anthropic for a real model."]
  repeat_last: true

guardrails:
  tool_result:
    - {id: secrets, use: secrets.scan, action: redact}

tools:
  manifests: ["tools/*.tool.yaml"]
  # Imported tools are high risks until you say otherwise, so none of them runs unapproved.
  approval_by_risk: {high: required, critical: required}

policy:
  rules:
    - id: refund-cap
      when: "tool.name == 'refund' && args.usd > 1000"
      effect: deny
      reason: No single refund may be above $1,000

approvals:
  timeout: 24h

tasks:
  support:
    description: The shop's orders and refunds.
    # If an agent sends both its model calls and these tools' calls here, add `served_tools: pass`.
    # Without it, a person is asked at both doors.
    runner: {use: django.gateway}
    tools: [lookup_order, refund]
