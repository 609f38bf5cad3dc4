apiVersion: harnessweaver/v1
kind: Harness
metadata:
  name: payables
  description: Pays vendors' invoices, with approval in stages and running totals.
extends: ["profile://agent"]
plugins:
  local: [payables.standin]

models:
  # A few rules that stand in for a model, so that this runs with no key.
  # `--env openai` and `--env anthropic` switch to a real one.
  provider: payables.standin
  default: main
  aliases: {main: stand-in}
  prices:
    stand-in: {input_per_mtok: 3, output_per_mtok: 15}  # Made up, so that costs are shown.

guardrails:
  input:
    # The model sees [IBAN_1] for an account, and the payment tool's `restore` gets the real one.
    - {id: pii, use: pii.regex, action: redact, reversible: true}

tools:
  manifests: ["tools/*.tool.yaml"]
  on_invalid_arguments: tell_model
  totals:
    # Across all vendors. Name further tools that pay here, and they add to the same total.
    - id: monthly-outflow
      tools: [pay_invoice]
      sum: args.amount
      by: args.currency
      per: month
      zone: America/New_York
      max: 250000
      over: require_approval
      approver_role: cfo

policy:
  rules:
    - id: other-account
      when: "tool.name == 'pay_invoice' && has(args.iban)"
      effect: require_approval
      approver_role: manager
      reason: This goes to another account than the one on file

approvals:
  timeout: 3d
  distinct_approvers: true  # Someone with two roles answers for only one of them.

budgets:
  per_run: {max_usd: 0.5}

state:
  record: true

evals:
  pay: [evals/payments.yaml]

tasks:
  pay:
    version: 1.0.0
    description: Pay a vendor's invoice
    input: "payables.types:PaymentRequest"
    output: str
    prompt: pay@1
    tools: [lookup_invoice, pay_invoice]
