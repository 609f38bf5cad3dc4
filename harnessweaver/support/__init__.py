"""Small libraries that every layer and provider may use. They know nothing of specs or runs."""
