apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: refund, version: 1.0.0}
spec:
  handler: "refund_desk.shop:refund"
  description: Pay money back to the customer of an order.
  summary: "Refund ${amount_usd} on order {order_id}"
  input_schema:
    type: object
    properties:
      order_id: {type: string, title: Order, description: "The order's number, such as A1042."}
      amount_usd: {type: number, exclusiveMinimum: 0, title: Amount in dollars}
      reason: {type: string, maxLength: 200, description: "Why, in a few words."}
      iban: {type: string, title: Account, description: "Only if the customer names an account."}
    required: [order_id, amount_usd]
    additionalProperties: false
  restore: [iban]
  side_effect: write_external
  risk: high
  approval:
    when: "args.amount_usd > 100"
    approver_role: finance
    reason: Refunds above $100 need the finance role
  output: {label: trusted}
