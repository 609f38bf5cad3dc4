extends: [harness.yaml]
tools:
  totals:
    - {id: daily, tools: [pay], sum: args.amount, by: args.payee, per: 24h, max: 70, over: require_approval, approver_role: manager}
