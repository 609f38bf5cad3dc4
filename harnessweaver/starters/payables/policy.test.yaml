# `harnessweaver policy test policy.test.yaml` puts each call to the governor. Nothing is paid.
# `earlier` are payments for the running totals to count, as if they had just been made.
cases:
  - id: a-small-payment-needs-nobody
    tool: pay_invoice
    args: {invoice: T1, vendor: Initech, amount: 1000, currency: USD}
    expect: allow
  - id: the-manager-is-asked-first
    tool: pay_invoice
    args: {invoice: T1, vendor: Initech, amount: 15000, currency: USD}
    expect: require_approval
    approver_role: manager
    stages: [manager, cfo]
  - id: another-account-needs-the-manager
    tool: pay_invoice
    args: {invoice: T1, vendor: Initech, amount: 5, currency: EUR, iban: DE89370400440532013000}
    expect: require_approval
    approver_role: manager
  - id: a-vendor-may-reach-its-limit
    tool: pay_invoice
    earlier: [{args: {invoice: T1, vendor: Initech, amount: 19500, currency: USD}}]
    args: {invoice: T2, vendor: Initech, amount: 500, currency: USD}
    expect: allow
  - id: and-not-pass-it-by-a-cent
    tool: pay_invoice
    earlier: [{args: {invoice: T1, vendor: Initech, amount: 19500, currency: USD}}]
    args: {invoice: T2, vendor: INITECH, amount: 500.01, currency: USD}
    expect: block
    code: total_exceeded
  - id: euros-have-a-limit-of-their-own
    tool: pay_invoice
    earlier: [{args: {invoice: T1, vendor: Initech, amount: 20000, currency: USD}}]
    args: {invoice: T2, vendor: Initech, amount: 500, currency: EUR}
    expect: allow
  - id: the-same-invoice-goes-to-the-controller
    tool: pay_invoice
    earlier: [{args: {invoice: T1, vendor: Initech, amount: 90, currency: USD}}]
    args: {invoice: "t1 ", vendor: Initech, amount: 90, currency: USD}
    expect: require_approval
    approver_role: controller
  - id: a-heavy-month-goes-to-the-cfo
    tool: pay_invoice
    earlier: [{args: {invoice: T1, vendor: Hooli, amount: 250000, currency: USD}}]
    args: {invoice: T2, vendor: Initech, amount: 90, currency: USD}
    expect: require_approval
    approver_role: cfo
