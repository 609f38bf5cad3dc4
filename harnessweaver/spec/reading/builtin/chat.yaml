apiVersion: harnessweaver/v1
kind: Profile
metadata:
  name: chat
  version: 1.0.0
  description: A streamed conversation.
guardrails:
  input:
    - {id: chat-pii, use: pii.regex, action: redact}
  stream:
    - {id: chat-stream-secrets, use: secrets.scan, action: block}
  output:
    - {id: chat-secrets, use: secrets.scan, action: block}
budgets:
  per_run: {deadline: 1m}
