"""A run while a process holds it, and one step of it."""
