from dashboard.tenancy.admin import installation, keys, people

__all__ = ["installation", "keys", "people"]
