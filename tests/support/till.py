"""The engine's test desk on the dashboard's store, with a handler that a test can deploy."""

import html
import re

import pytest
from asgiref.sync import async_to_sync

import harnessweaver as hw
from dashboard.approvals.models import Request
from dashboard.runs.timeline.folding import Folded
from tests.support.desk import Desk, handled_by
from tests.support.people import TENANT, make_person, teammate
from tests.support.shopfloor import Api

_CODE = {}


async def handler(s, input):
    return await _CODE["refund"](s)


async def child_handler(s, input):
    return await _CODE["child"](s)


def text_of(response):
    spaced = re.sub("<[^>]*>", " ", re.sub("</?bdi>", "", response.text))
    return " ".join(html.unescape(spaced).split())


class Till:
    """Theo starts the runs, and Fiona may do everything else. Only the test advances a run."""

    def __init__(self, store, serve_apps):
        self._store, self._serve = store, serve_apps
        self.theo = teammate()
        self.fiona = make_person(
            "fiona",
            roles=["finance"],
            allow=["run", "view", "approve", "manage"],
            display_name="Fiona Finance",
        )
        self.browser, self.api = self.fiona.client(), Api(self.fiona)

    def open(self, code, *replies, child=None, **options):
        """`options` are those of Desk."""
        tools = ["refund", "email"]
        tasks = handled_by(f"{__name__}:handler", tools=tools)
        tasks["child"] = handled_by(f"{__name__}:child_handler", tools=tools)["refund"]
        self.desk = Desk(*replies, store=self._store, tasks=tasks, **options)
        self._serve([self.desk.runtime])
        self.deploy(code, child)

    def deploy(self, code, child=None):
        _CODE.update(refund=code, child=child)

    def start(self):
        enqueue = async_to_sync(self.desk.runtime.enqueue)
        self.run_id = enqueue("refund", "Please", principal=hw.Principal(id="theo"), tenant=TENANT)

    def run(self):
        self.start()
        return self.go_on()

    def go_on(self):
        return async_to_sync(self.desk.runtime.advance)(self.run_id)

    @property
    def open_requests(self):
        return list(Request.objects.filter(status="pending").order_by("requested_at", "position"))

    def answer(self, decision, **fields):
        """Answers the first open request on its page, and returns the page that follows."""
        path = f"/approvals/{self.open_requests[0].pk}/"
        return text_of(self.browser.post(path, {"decision": decision, **fields}, follow=True))

    def page(self, path=None):
        return text_of(self.browser.get(path or f"/runs/{self.run_id}/"))

    def view(self):
        return self.api.get(f"runs/{self.run_id}").json()

    @property
    def rows(self):
        """The timeline's visible rows."""
        steps = Folded(async_to_sync(self._store.events_after)(self.run_id, 0)).steps
        return [(step.title, step.summary) for step in steps if step.kind != "idle"]


@pytest.fixture
def till(store, serve_apps):
    return Till(store, serve_apps)
