metadata: {name: payables}
models:
  provider: scripted
  rules:
    - {role: tool, reply: Done.}
    - contains: small
      reply: {tool_calls: [{name: pay, arguments: {iban: DE89 3704 0044 0532 0130 00, payee: ana@acme.example, amount: 40}}]}
    - contains: lost
      reply: {tool_calls: [{name: pay, arguments: {iban: DE89 3704 0044 0532 0130 00, payee: lost@acme.example, amount: 12000}}]}
    - contains: pay
      reply: {tool_calls: [{name: pay, arguments: {iban: DE89 3704 0044 0532 0130 00, payee: ana@acme.example, amount: 12000}}]}
tools: {manifests: ["*.tool.yaml"]}
policy:
  rules:
    - {id: checked, when: "task.name == 'checked'", effect: require_approval, approver_role: controller}
tasks:
  invoice: {runner: direct, input: str, output: str, tools: [pay]}
  checked: {runner: direct, input: str, output: str, tools: [pay]}
