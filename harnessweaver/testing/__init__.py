"""Tools for testing apps and plugins offline."""
