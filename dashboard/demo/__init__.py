"""The refund desk and help desk starters, served with people, documents and a history."""
