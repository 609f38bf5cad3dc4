import os

import pytest

# These make their own databases, so they run only in the pass on SQLite.
collect_ignore_glob = ["*"] if os.environ.get("HARNESSWEAVER_TEST_DATABASE") == "postgres" else []


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def database_url(request):
    if request.param == "sqlite":
        return None
    return request.getfixturevalue("postgres").create_database()
