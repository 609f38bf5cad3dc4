metadata: {name: look_up}
spec:
  handler: "rules_desk_tools:done"
  description: Find an order.
  side_effect: read
  input_schema: {type: object, required: [order_id], properties: {order_id: {type: string}}}
