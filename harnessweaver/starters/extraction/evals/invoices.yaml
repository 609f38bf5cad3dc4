suite: invoices
task: extract
cases:
  - id: plain-invoice
    input: "Scripted Supplies. Invoice INV-7. Total due: $120.50"
    expect: {vendor: Scripted Supplies, number: INV-7, total: 120.5}
    graders:
      - schema_valid
      - field_equals: [vendor, number]
      - numeric_close: {field: total, tolerance: 0.01}
  - id: an-address-is-redacted
    input: "Scripted Supplies (billing@example.com). Invoice INV-7. Total due: $120.50"
    graders: [{guard_fired: extraction-pii}, {field_equals: {currency: USD}}]
