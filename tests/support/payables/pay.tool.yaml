metadata: {name: pay}
spec:
  handler: "payables_bank:pay"
  description: Pay a vendor's invoice.
  summary: "Pay {amount} to {payee}"
  input_schema:
    type: object
    required: [iban, payee, amount]
    properties:
      iban: {type: string}
      payee: {type: string}
      amount: {type: number, x-currency: EUR}
  side_effect: write_external
  risk: high
  approval:
    when: "args.amount > 100"
    reason: Payments above €100 need approval
    stages:
      - {approver_role: manager, escalate_after: 4h, escalate_to: deputy}
      - {approver_role: cfo, when: "args.amount > 10000"}
