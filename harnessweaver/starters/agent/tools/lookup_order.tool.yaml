apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: lookup_order, version: 1.0.0}
spec:
  handler: "refund_desk.shop:lookup_order"
  description: Find an order, with what it cost and how much of it can still be refunded.
  input_schema:
    type: object
    properties:
      order_id: {type: string, description: "The order's number, such as A1042.", examples: [A1042]}
    required: [order_id]
    additionalProperties: false
  side_effect: read
  output: {label: trusted}
