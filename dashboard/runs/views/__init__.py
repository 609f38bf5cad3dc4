"""The pages of tasks, runs and escalations."""
