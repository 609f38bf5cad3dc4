"""Sets Django up for a script that only named one of the plugin's providers."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import django
from django import db
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from dashboard.core.database import outages_as_unavailable, uses_postgres
from harnessweaver.contract.errors import StoreUnavailable

_OUR_SETTINGS = "dashboard.settings"
_one_at_a_time = threading.Lock()


def load_project() -> None:
    """Set Django up on our settings, or on a project's own, which may be in the current folder."""
    module = os.environ.setdefault("DJANGO_SETTINGS_MODULE", _OUR_SETTINGS)
    if module != _OUR_SETTINGS and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        django.setup()
    except ModuleNotFoundError as error:
        if module == _OUR_SETTINGS:
            raise
        raise ImproperlyConfigured(
            f"DJANGO_SETTINGS_MODULE is {module}, and there is no module {error.name}. Start in "
            "the project's folder, or install the project."
        ) from None


def set_up_django() -> None:
    """Also migrates the SQLite file in the home folder. Any other database is left as it is."""
    with _one_at_a_time:
        _set_up()


@cache
def _set_up() -> None:
    if not apps.ready:
        try:
            load_project()
        except ImproperlyConfigured as error:
            raise StoreUnavailable(str(error), retryable=False) from None
    home = getattr(settings, "HARNESSWEAVER_HOME", None)
    name = settings.DATABASES[db.DEFAULT_DB_ALIAS]["NAME"]
    if home and not uses_postgres() and Path(name) == home / "db.sqlite3":
        # Django refuses to query on a thread that runs an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(_migrate).result()


def _migrate() -> None:
    from dashboard.core.schema import migrate

    try:
        with outages_as_unavailable():
            migrate()
    finally:
        db.connection.close()
