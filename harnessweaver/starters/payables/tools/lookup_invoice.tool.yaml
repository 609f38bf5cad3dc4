apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: lookup_invoice, version: 1.0.0}
spec:
  handler: "payables.books:lookup_invoice"
  description: Find an invoice, with its vendor, amount and currency.
  input_schema:
    type: object
    properties:
      invoice: {type: string, description: "The invoice's number, such as 7781."}
    required: [invoice]
    additionalProperties: false
  side_effect: read
  output: {label: trusted}
