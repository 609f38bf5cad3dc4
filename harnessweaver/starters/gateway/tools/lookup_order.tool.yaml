apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: lookup_order, version: 1.0.0}
spec:
  transport: mcp
  mcp: {command: ["{python}", shop_server.py], tool: lookup_order}
  description: Find an order, with what it cost.
  input_schema:
    type: object
    properties:
      order: {examples: [A1042], type: string}
    required: [order]
  definition_digest: sha256:2cadab718474b1e6384d9a2462ac8d91a0afec1ad05b54cdc844d0eb73a980d3
  side_effect: read
  risk: low
