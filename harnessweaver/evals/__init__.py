"""Evals, online samples and replay."""
