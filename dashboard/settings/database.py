"""SQLite in the home folder, or the PostgreSQL that DATABASE_URL names."""

import math
import os
from typing import Any

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from dashboard.settings.home import ensure_home


def _positive(name: str, default: float) -> float:
    text = os.environ.get(name) or str(default)
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ImproperlyConfigured(f"{name} must be a number above zero, not {text!r}.")


def _sqlite() -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": ensure_home() / "db.sqlite3",
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            # A transaction that reads first and writes later would fail at once rather than wait.
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
        },
    }


def _postgres(url: str) -> dict[str, Any]:
    try:
        database: dict[str, Any] = dict(dj_database_url.parse(url, conn_health_checks=True))
    except ValueError:
        database = {}
    if database.get("ENGINE") != "django.db.backends.postgresql" or not database["NAME"]:
        # The URL may hold a password, so it is not quoted.
        raise ImproperlyConfigured(
            "DATABASE_URL must look like postgres://USER:PASSWORD@HOST:5432/NAME, with special "
            "characters percent-encoded. Unset it to use SQLite."
        )
    database["OPTIONS"] = {
        "connect_timeout": 5,
        # Notices a server that went away without closing its connections.
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "keepalives_count": 3,
        "tcp_user_timeout": 25_000,
        **database.get("OPTIONS", {}),
        "pool": {
            "min_size": 0,
            "max_size": math.ceil(_positive("HARNESSWEAVER_POOL_SIZE", 4)),
            "timeout": 5,
            # Without this the pool's pauses between attempts grow to minutes during an outage.
            "reconnect_timeout": 3,
        },
    }
    return database


_url = os.environ.get("DATABASE_URL", "").strip()

DATABASES = {"default": _postgres(_url) if _url else _sqlite()}
DATABASE_APPS = ["procrastinate.contrib.django"] if _url else []

HARNESSWEAVER_DATABASE_THREADS = math.ceil(_positive("HARNESSWEAVER_DATABASE_THREADS", 3))
HARNESSWEAVER_LEASE_SECONDS = _positive("HARNESSWEAVER_LEASE_SECONDS", 15)
HARNESSWEAVER_DRAIN_SECONDS = _positive("HARNESSWEAVER_DRAIN_SECONDS", 20)
