apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: pay_invoice, version: 1.0.0}
spec:
  handler: "payables.books:pay_invoice"
  description: Pay an invoice to its vendor.
  summary: "Pay {amount} to {vendor} for invoice {invoice}"
  input_schema:
    type: object
    properties:
      invoice: {type: string, description: "The invoice's number, such as 7781."}
      vendor: {type: string, description: "Exactly as on the invoice."}
      amount: {type: number, exclusiveMinimum: 0, x-currency: currency}
      currency: {type: string, enum: [USD, EUR]}
      iban: {type: string, title: Account, description: "Only if the request names an account."}
    required: [invoice, vendor, amount, currency]
    additionalProperties: false
  restore: [iban]
  side_effect: write_external
  risk: high
  # Nothing is converted: each limit holds in the payment's own currency.
  approval:
    when: "args.amount > 1000"
    reason: Payments above 1,000 need a manager
    stages:
      - {approver_role: manager}
      - {approver_role: cfo, when: "args.amount > 10000", reason: "Above 10,000 the CFO signs too"}
  totals:
    - id: vendor-daily
      sum: args.amount
      by: "[args.vendor, args.currency]"
      per: 24h
      max: 20000
    - id: invoice-once
      by: args.invoice
      per: 90d
      max: 1
      over: require_approval
      approver_role: controller
  output: {label: trusted}
