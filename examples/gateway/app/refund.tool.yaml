# The LangGraph agent's own tool. The model door clears each call before the agent sees it.
apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: refund}
spec:
  transport: client
  description: Pay an order's money back.
  input_schema: {type: object, properties: {order: {type: string}, usd: {type: number}}, required: [order, usd]}
  side_effect: write_external
  approval: {approver_role: finance, reason: Every refund needs finance}
