# A tool that the gateway runs, once, for any MCP client.
apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: pay_back}
spec:
  handler: "payments:pay_back"
  description: Pay an order's money back.
  input_schema: {type: object, properties: {order: {type: string}, usd: {type: number}}, required: [order, usd]}
  side_effect: write_external
  approval: {approver_role: finance, reason: Every refund needs finance}
