"""Declaring plugins, and finding the ones that a spec names."""
