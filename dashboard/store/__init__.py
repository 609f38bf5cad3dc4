"""`django.store`: runs, journals and requests in the dashboard's database."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dashboard.store.store import DjangoStore


@cache
def shared_store() -> "DjangoStore":
    """The store for pages, routes and commands. It works from any event loop."""
    # The models import this package for its payloads, and the store imports the models.
    from dashboard.store.store import DjangoStore

    return DjangoStore()
