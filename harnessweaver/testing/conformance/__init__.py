"""Checks that a plugin's contributions keep the promises of their ports."""
