"""What the `openai` and `anthropic` plugins share. Importing it imports neither SDK."""
