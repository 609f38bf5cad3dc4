"""What a spec and a tool manifest may say, and paths into them."""
