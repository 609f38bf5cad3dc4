"""A run's events, told as steps and as one sentence."""
