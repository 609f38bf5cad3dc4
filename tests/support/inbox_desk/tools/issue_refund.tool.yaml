metadata:
  name: issue_refund
spec:
  handler: "inbox_desk_tools:pay"
  description: Pay money back to a customer.
  input_schema:
    type: object
    required: [order_id, amount_usd]
    properties:
      order_id: {type: string}
      amount_usd: {type: number, exclusiveMinimum: 0}
      note: {type: string, description: Printed on the customer's statement.}
      lines:
        type: array
        items: {type: object, properties: {sku: {type: string}, quantity: {type: integer}}}
  side_effect: write_external
  risk: high
  approval: {when: "args.amount_usd > 100", approver_role: finance}
