"""A small refund desk on the scripted model, for the tests of the inbox."""

import json
from pathlib import Path

from harnessweaver import RunStatus
from tests.support.server import wait_until

SPEC = Path(__file__).parent / "inbox_desk" / "harness.yaml"

_PEOPLE = """
from dashboard.tenancy.enrolment import add_account, add_principal
from dashboard.tenancy.keys import issue_key
from dashboard.tenancy.models import ApiKey

finance = dict(roles=["finance"], allow=["run", "view", "approve", "manage"])
account = add_account("fiona", password={password!r})
add_principal("acme", "fiona", display_name="Fiona Finance", account=account, **finance)
for row in (
    add_principal("acme", "theo", display_name="Theo Teammate", allow=["run"]),
    add_principal("acme", "omar", display_name="Omar Okafor", **finance),
):
    print(issue_key(ApiKey(principal=row), by="test"))
"""


def payments(home):
    ledger = Path(home, "payments")
    return [json.loads(line) for line in ledger.read_text().split()] if ledger.exists() else []


class LiveDesk:
    """The desk on a real server. Theo asks and Omar answers through the API; Fiona can sign in."""

    password = "correct horse battery"

    def __init__(self, site):
        self.site = site
        self.server = site.serve(SPEC)
        keys = site.django(_PEOPLE.format(password=self.password)).split()
        self._theo, self._omar = map(self.server.api, keys)

    def ask(self, text="Please refund order A1042.", *, task="refund"):
        """Start a run, and return the ids of the requests that it waits on."""
        started = self._theo.post("runs", json={"task": task, "input": text}).raise_for_status()
        path = f"runs/{started.json()['run_id']}"
        waiting = wait_until(lambda: self._theo.get(path).json()["approvals"], "a request")
        return [request["approval_id"] for request in waiting]

    def answer(self, approval_id, decision, **fields):
        answer = {"decision": decision, **fields}
        self._omar.post(f"approvals/{approval_id}", json=answer).raise_for_status()

    def clear(self):
        """End every run, and forget the payments."""
        for run in self._omar.get("runs").json()["items"]:
            if not RunStatus(run["status"]).is_terminal:
                self._omar.post(f"runs/{run['run_id']}/cancel")
        wait_until(self._settle_what_is_left, "an empty inbox")
        Path(self.site.home, "payments").unlink(missing_ok=True)

    def _settle_what_is_left(self):
        """An unknown outcome stays open after its run is cancelled. True once nothing is open."""
        left = self._omar.get("approvals?status=pending").json()["items"]
        for request in left:
            if request["kind"] == "unknown_outcome":
                self._omar.post(f"approvals/{request['approval_id']}", json={"decision": "stop"})
        return not left
