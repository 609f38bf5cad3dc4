"""Documents that tasks search, and what tasks remember."""
