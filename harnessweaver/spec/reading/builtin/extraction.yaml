apiVersion: harnessweaver/v1
kind: Profile
metadata:
  name: extraction
  version: 1.0.0
  description: Structured data out of documents.
guardrails:
  input:
    - {id: extraction-pii, use: pii.regex, action: redact}
  output:
    - {id: extraction-secrets, use: secrets.scan, action: block}
validation:
  on_failure: escalate
budgets:
  per_run: {deadline: 1m}
