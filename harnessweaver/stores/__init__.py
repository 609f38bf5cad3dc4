"""The durable store protocol, kept in memory or on top of a store that has only the port."""
