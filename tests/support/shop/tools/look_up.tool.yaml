apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: look_up}
spec:
  handler: "shop_handlers:look_up"
  description: Find an order.
  input_schema: {type: object, properties: {order_id: {type: string}}}
  side_effect: read
