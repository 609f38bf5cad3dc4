apiVersion: harnessweaver/v1
kind: Profile
metadata:
  name: workflow
  version: 1.0.0
  description: Several steps in a fixed order.
guardrails:
  output:
    - {id: workflow-secrets, use: secrets.scan, action: block}
budgets:
  per_run: {deadline: 5m}
