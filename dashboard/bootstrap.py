"""Sets Django up for a script that only named one of the plugin's providers."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import django
from django import db
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from dashboard.database import outages_as_unavailable, uses_postgres
from harnessweaver.contract.errors import StoreUnavailable

_one_at_a_time = threading.Lock()


def set_up_django() -> None:
    """Also migrates the SQLite file in the home folder. Any other database is left as it is."""
    with _one_at_a_time:
        _set_up()


@cache
def _set_up() -> None:
    if not apps.ready:
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
        try:
            django.setup()
        except ImproperlyConfigured as error:
            raise StoreUnavailable(str(error), retryable=False) from None
    home = getattr(settings, "HARNESSWEAVER_HOME", None)
    name = settings.DATABASES[db.DEFAULT_DB_ALIAS]["NAME"]
    if home and not uses_postgres() and Path(name) == home / "db.sqlite3":
        # Django refuses to query on a thread that runs an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(_migrate).result()


def _migrate() -> None:
    from dashboard.jobs.schema import migrate

    try:
        with outages_as_unavailable():
            migrate()
    finally:
        db.connection.close()
