- id: refund-times
  title: How long refunds take
  content: A refund reaches the customer's card within five working days of being approved.
- id: returns
  title: Returns policy
  content: Goods may be returned within 30 days of delivery, and we pay for the return shipping.
- id: shipping
  title: Shipping
  content: Orders placed before noon ship on the same day, and arrive in two to four days.
- id: support-limits
  title: Refund limits for support
  content: Support may refund up to $100 at a time, and passes larger refunds to finance.
  acl: {roles: [support]}
- id: finance-limits
  title: Refund limits for finance
  content: Finance approves refunds up to $1,000, and books them to account 4810.
  acl: {roles: [finance]}
