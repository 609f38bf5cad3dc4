"""Comparing texts by their words, for search and routing."""
