"""What governs a task: the hook bus, guards, redaction, budgets, and the plan that orders them."""
