apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: list_bookings, version: 1.0.0}
spec:
  handler: "assistant.bookings:list_bookings"
  description: List the customer's bookings.
  input_schema: {type: object, properties: {}, additionalProperties: false}
  side_effect: read
  output: {label: trusted}
