"""Our own plugins. They register exactly as a stranger's do."""
