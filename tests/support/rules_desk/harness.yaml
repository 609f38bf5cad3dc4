metadata: {name: desk}
models:
  provider: scripted
  rules:
    - {role: tool, reply: Done.}
    - contains: refund
      reply: {tool_calls: [{name: refund, arguments: {order_id: A1, amount_usd: 75, customer: Acme}}]}
tools: {manifests: ["*.tool.yaml"]}
budgets: {per_run: {max_tool_calls: 10}}
tasks:
  support: {runner: direct, input: str, output: str, tools: [refund, look_up]}
