"""What a run can wait for, and how people and time answer it."""
