"""How a run advances: hooks, the governor, budgets, approvals and the journal."""
