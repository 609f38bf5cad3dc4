from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.gatedesk import gate_desk, new_order


@pytest.fixture(scope="package")
def desk(request, tmp_path_factory):
    """One real server for all these tests. On PostgreSQL it has no worker beside it."""
    from dashboard.core.database import uses_postgres

    database = request.getfixturevalue("postgres").create_database() if uses_postgres() else None
    with gate_desk(tmp_path_factory.mktemp("gateway"), database) as desk:
        yield desk
        assert "Traceback" not in desk.server.output


@pytest.fixture
def order():
    return new_order()


@pytest.fixture
def meanwhile():
    """Makes a call on another thread, and gives its future."""
    with ThreadPoolExecutor() as pool:
        yield pool.submit
