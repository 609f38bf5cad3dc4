"""The shop app, served in the test's own process or by a real server."""

from dataclasses import dataclass
from pathlib import Path

import pytest
from asgiref.sync import async_to_sync
from django.test import Client

from harnessweaver.engine import Runtime
from harnessweaver.spec import load_spec
from tests.support.people import PASSWORD

SPEC = Path(__file__).parent / "shop" / "harness.yaml"

_STAFF = f"""
from dashboard.tenancy import enrolment, keys, models
for name, shown in (("olivia", "Olivia Owner"), ("fiona", "Fiona Finance")):
    account = enrolment.add_account(name, password={PASSWORD!r})
    row = enrolment.add_principal(
        "acme", name, roles=["finance"], allow=["run", "view", "approve", "manage"],
        account=account, display_name=shown,
    )
print(keys.issue_key(models.ApiKey(principal=row), by="test"))
"""


def hire_staff(site):
    """Olivia and Fiona may do everything, and can sign in. Returns Fiona's key."""
    return site.django(_STAFF)


def order(usd=50, **more):
    return {"order_id": "A1042", "usd": usd, **more}


@dataclass
class Shop:
    """Nothing advances a run unless the test does."""

    runtime: Runtime

    def start(self, person, task, input, **names):
        actor = person.actor
        enqueue = async_to_sync(self.runtime.enqueue)
        return enqueue(task, input, principal=actor.principal, tenant=actor.tenant, **names)

    def advance(self, run_id):
        return async_to_sync(self.runtime.advance)(run_id)

    def run(self, person, task, input, **names):
        return self.advance(self.start(person, task, input, **names))


@pytest.fixture
def shop(store, serve_apps):
    store.forget_controls()
    runtime = Runtime(load_spec(SPEC), store=store)
    serve_apps([runtime])
    return Shop(runtime)


class Api:
    """Calls the API with a new key of this person's."""

    def __init__(self, person):
        self.headers = person.bearer()
        self.client = Client(headers=self.headers, enforce_csrf_checks=True)

    def get(self, path, headers=None, **query):
        return self.client.get(f"/api/v1/{path}", query, headers=headers)

    def post(self, path, body=None, headers=None):
        return self.client.post(f"/api/v1/{path}", body, "application/json", headers=headers)
