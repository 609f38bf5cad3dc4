"""Fixtures for every test. Whatever uses the store needs `transactional_db`, as `store` does."""

import gc
import os
import time

import pytest

from tests.support.emptying import empty_tables
from tests.support.kinds import kind_of
from tests.support.needs import missing
from tests.support.postgres import HOW_TO_GET_IT, Postgres, find_binaries

# At Python's own threshold, a sixth of the suite's time goes to collecting garbage.
gc.set_threshold(50_000)


# Before pytest applies `-m`, which selects by the markers that are added here.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The other database's tests are left out, so that a skip means something is missing."""
    database = os.environ.get("HARNESSWEAVER_TEST_DATABASE") or "sqlite"
    items[:] = [
        item
        for item in items
        if all(mark.args == (database,) for mark in item.iter_markers("only_on"))
    ]
    for item in items:
        item.add_marker(kind_of(item))


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    deadline = os.environ.get("HARNESSWEAVER_TEST_DEADLINE")
    if deadline and time.time() > float(deadline):
        pytest.skip("scripts/check ran out of time: scripts/test runs these")
    # Checked here, before the test's fixtures start servers for nothing.
    if item.get_closest_marker("postgres") and find_binaries() is None:
        missing("PostgreSQL", HOW_TO_GET_IT)
    if item.get_closest_marker("browser"):
        # Imported here, since Playwright is slow to load.
        from tests.support.browser import need_chromium

        need_chromium()


@pytest.fixture(scope="session")
def django_db_keepdb():
    # The store's threads stay connected, and the whole scratch server is removed at exit anyway.
    return True


@pytest.fixture
def transactional_db(django_db_setup, django_db_blocker):
    """As pytest-django's fixture of this name, but quicker to clean up."""
    with django_db_blocker.unblock():
        yield
        empty_tables()


@pytest.fixture
def store(transactional_db):
    """The dashboard's store, on an empty database."""
    from dashboard.store import shared_store

    shared_store().forget_controls()
    return shared_store()


@pytest.fixture
def serve_apps():
    """Sets the process's apps for one test."""
    from dashboard.core import served

    yield served.serve_apps
    served.serve_apps(())


@pytest.fixture(scope="session")
def postgres():
    """A scratch server for real processes to use. Tests may restart it."""
    if find_binaries() is None:
        missing("PostgreSQL", HOW_TO_GET_IT)
    with Postgres() as server:
        yield server


@pytest.fixture
def site_database(request):
    """For a Site: a new database's URL in the PostgreSQL pass, and otherwise None, for SQLite."""
    from dashboard.core.database import uses_postgres

    return request.getfixturevalue("postgres").create_database() if uses_postgres() else None
