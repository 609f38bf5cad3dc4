apiVersion: harnessweaver/v1
kind: Profile
metadata:
  name: agent
  version: 1.0.0
  description: A model that calls tools.
guardrails:
  input:
    - {id: agent-injection, use: injection.heuristic, action: block}
  tool_result:
    - {id: agent-tool-secrets, use: secrets.scan, action: redact}
  output:
    - {id: agent-secrets, use: secrets.scan, action: block}
budgets:
  per_run: {deadline: 2m, max_tool_calls: 20}
