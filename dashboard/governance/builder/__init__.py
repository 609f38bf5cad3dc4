"""The rule builder: the rules and totals of a tenant's draft, as forms and as sentences."""
