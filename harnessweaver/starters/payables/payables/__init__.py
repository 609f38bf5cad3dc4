"""Accounts payable: the books, the input type and a stand-in model."""
