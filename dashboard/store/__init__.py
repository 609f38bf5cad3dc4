"""`django.store`: runs, journals and requests in the dashboard's database.

It works in hand-written SQL, on tables whose models belong to `runs` and `approvals`.
"""

from functools import cache

from dashboard.store.store import DjangoStore


@cache
def shared_store() -> DjangoStore:
    """The store for pages, routes and commands. It works from any event loop."""
    return DjangoStore()
