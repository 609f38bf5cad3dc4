"""What is checked once the layers are merged, so that mistakes show at load."""
