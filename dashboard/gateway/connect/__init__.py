"""The page that connects an agent: a gateway's addresses, a key, and text to paste."""
