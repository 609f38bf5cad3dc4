"""What every app may use: database helpers, change hints, and page and API plumbing."""
