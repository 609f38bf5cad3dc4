import pytest

from tests.support.recorded import RecordingDesk


@pytest.fixture
def desk(store, serve_apps):
    return RecordingDesk(store)
