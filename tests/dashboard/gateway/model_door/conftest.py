from functools import partial

import pytest

from tests.support.modeldesk import Agent, model_desk
from tests.support.vendors import stream, vendor  # noqa: F401


@pytest.fixture(scope="package")
def served(request, tmp_path_factory):
    from dashboard.core.database import uses_postgres

    database = request.getfixturevalue("postgres").create_database() if uses_postgres() else None
    with model_desk(tmp_path_factory.mktemp("models"), database) as desk:
        yield desk
        assert "Traceback" not in desk.server.output


@pytest.fixture
def desk(served):
    served.upstream.requests.clear()
    served.upstream.script()
    return served


@pytest.fixture
def upstream(desk):
    return desk.upstream


@pytest.fixture
def agent(desk, vendor, stream):  # noqa: F811
    """Makes a client of each SDK, streamed and not."""
    return partial(Agent, desk, vendor, stream=stream)
