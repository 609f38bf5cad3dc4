"""The metrics and the health probe of `serve` and `worker`."""
