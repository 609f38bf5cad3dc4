import pytest

from harnessweaver import FakeClock
from harnessweaver.engine import Runtime
from harnessweaver.spec import load_spec
from tests.support.people import owner, teammate
from tests.support.shopfloor import SPEC, Api, Shop


@pytest.fixture
def shop(store, serve_apps):
    runtime = Runtime(load_spec(SPEC), store=store, clock=FakeClock())
    serve_apps([runtime])
    return Shop(runtime)


@pytest.fixture
def api(shop):
    """The administrator's. Theo, who may start any task, exists too."""
    teammate()
    return Api(owner())


@pytest.fixture
def make(api):
    def make(kind, **fields):
        made = api.post("triggers", {"kind": kind, "task": "chat", "principal": "theo", **fields})
        assert made.status_code == 201, made.json()
        return made.json()

    return make
