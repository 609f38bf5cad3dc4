"""The reply writer."""
