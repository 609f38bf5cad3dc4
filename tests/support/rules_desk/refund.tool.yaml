metadata: {name: refund}
spec:
  handler: "rules_desk_tools:done"
  description: Refund an order.
  side_effect: write_external
  input_schema:
    type: object
    required: [order_id, amount_usd, customer]
    properties:
      order_id: {type: string}
      amount_usd: {type: number}
      customer: {type: string}
      method: {enum: [card, voucher]}
      urgent: {type: boolean}
      cost-centre: {type: string}
      fee_usd: {anyOf: [{type: number}, {type: string}]}
      address: {$ref: "#/$defs/address"}
    $defs:
      address: {type: object, properties: {country: {type: string}}}
