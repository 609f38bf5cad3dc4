"""The refund desk: its shop, its input type and a stand-in model."""
