"""`secrets.scan`: keys, tokens and passwords."""
