import os
from pathlib import Path

import pytest
from asgiref.sync import async_to_sync

from harnessweaver.contract.clock import FakeClock
from harnessweaver.engine import Runtime
from harnessweaver.spec import load_spec
from tests.support.inbox import SPEC, payments
from tests.support.people import TENANT, make_person


class Desk:
    """The real engine on the dashboard's store, advanced by hand."""

    def __init__(self, runtime):
        self.runtime = runtime

    def ask(self, text="refund", *, task="refund", by="theo", tenant=TENANT):
        """Start a run, and return the ids of the requests that it waits on."""
        enqueue = async_to_sync(self.runtime.enqueue)
        self.run_id = enqueue(task, text, principal=by, tenant=tenant)
        return [request.approval_id for request in self.go_on().approvals]

    def go_on(self):
        return async_to_sync(self.runtime.advance)(self.run_id)

    def wait(self, span):
        self.runtime.clock.advance(span)
        async_to_sync(self.runtime.sweep)()

    @property
    def paid(self):
        return payments(os.environ["HARNESSWEAVER_HOME"])


@pytest.fixture
def desk(store, serve_apps):
    Path(os.environ["HARNESSWEAVER_HOME"], "payments").unlink(missing_ok=True)
    runtime = Runtime(load_spec(SPEC), clock=FakeClock(), store=store)
    serve_apps([runtime])
    return Desk(runtime)


@pytest.fixture
def fiona(store):
    """An approver who may do nothing else."""
    return make_person("fiona", roles=["finance"], allow=["approve"], display_name="Fiona Finance")
