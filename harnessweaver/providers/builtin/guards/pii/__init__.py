"""`pii.regex`: personal data that has a shape."""
