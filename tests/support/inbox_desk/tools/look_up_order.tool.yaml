metadata:
  name: look_up_order
spec:
  handler: "inbox_desk_tools:look_up"
  description: Read an order and the customer's message.
  input_schema: {type: object, properties: {order_id: {type: string}}}
  side_effect: read
  risk: low
  output: {label: untrusted}
