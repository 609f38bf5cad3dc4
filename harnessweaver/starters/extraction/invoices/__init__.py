"""The invoice reader."""
