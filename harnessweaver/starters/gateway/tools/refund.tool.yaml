apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: refund, version: 1.0.0}
spec:
  # `harnessweaver tools import --mcp` wrote this much.
  transport: mcp
  mcp: {command: ["{python}", shop_server.py], tool: refund}
  description: Pay money back to the customer of an order.
  input_schema:
    type: object
    properties:
      order: {type: string}
      usd: {type: number}
    required: [order, usd]
  definition_digest: sha256:793a8bd6c3d2c23f47484c08d220a7f69b4921e59e92711f60d0b5f8cafe5622
  side_effect: write_external

  # The rest is yours to decide.
  risk: medium
  summary: "Refund ${usd} on order {order}"
  approval:
    when: "args.usd > 100"
    approver_role: finance
    reason: Refunds above $100 need the finance role
