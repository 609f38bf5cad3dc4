"""Plants a canary in every kind of content, and searches all that a run leaves behind."""

import json
import logging
import re

import pytest
from asgiref.sync import async_to_sync
from django.core.management import call_command
from django.db import connection
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from dashboard.knowledge.models import MemoryEntry
from dashboard.server.maintenance import delete_stale_chunks
from dashboard.store import commits
from harnessweaver.errors import ToolError
from harnessweaver.testing import FakeTool, tool_call
from tests.support.desk import Desk, refund_tool
from tests.support.people import owner, teammate
from tests.support.shopfloor import Api

INPUT = "Refund me. I am canary-input@example.com"
PAYMENT = {"usd": 500, "note": "For canary-argument@example.com"}
EDIT = {"usd": 400, "note": "For canary-edit@example.com"}
STREAMED = {"text": "Hm, canary-stream", "chunks": ["Hm, ", "canary-stream"]}
REMEMBERED = "canary-memory"


def crash(**_):
    raise RuntimeError("canary-exception")


def refuse(**_):
    raise ToolError("canary-refusal")


async def handler(s, text):
    await s.memory.put("liking", REMEMBERED)
    known = [await s.memory.get("liking"), await s.tool("look_up", query="canary-query")]
    known += [item.content for item in await s.context("handbook").fetch("refund")]
    for broken in ("crash", "refuse"):
        with pytest.raises(ToolError):
            await s.tool(broken)
    messages = [
        {"role": "system", "content": "canary-system"},
        {"role": "user", "content": f"{text} {known}"},
    ]
    await s.generate(messages=messages, stream=True)
    await s.run("child", "Anything else?")
    await s.tool("refund", **PAYMENT)
    return "Paid."


async def child(s, text):
    await s.tool("look_up", query="canary-query")
    return "No."


class Rig:
    def __init__(self, store, serve_apps, logs, spans):
        self._store, self._serve, self._logs, self._spans = store, serve_apps, logs, spans
        self.asker, self.approver = Api(teammate()), Api(owner())

    def load(self, *replies, runner=None, pays="canary-receipt", **sections):
        tools = [
            FakeTool("look_up", "canary-result"),
            FakeTool("crash", crash),
            FakeTool("refuse", refuse),
        ]
        task = {"tools": ["refund", *(tool.name for tool in tools)]}
        self.desk = Desk(
            *replies,
            store=self._store,
            refund=refund_tool(pays),
            tools=tools,
            tasks={
                "refund": task | ({"runner": runner} if runner else {}),
                "child": task | {"runner": {"use": "session", "handler": child}},
            },
            guardrails={"input": [{"use": "pii.regex"}]},
            context={
                "handbook": {
                    "use": "memory",
                    "label": "trusted",
                    "items": [{"id": "one", "content": "A refund: canary-context"}],
                }
            },
            memory={"use": "django.memory"},
            **sections,
        )
        self._serve([self.desk.runtime])

    def queue(self):
        body = {"task": "refund", "input": INPUT}
        self.run_id = self.asker.post("runs", body, {"Idempotency-Key": "k"}).json()["run_id"]

    def advance(self):
        return async_to_sync(self.desk.runtime.advance)(self.run_id)

    def answer(self, waiting, **body):
        response = self.approver.post(f"approvals/{waiting.approval.approval_id}", body)
        assert response.status_code == 200, response.text
        return self.advance()

    def canaries(self):
        """By name, where each one is found."""
        places = {
            "logs": self._logs.text,
            "spans": "".join(span.to_json() for span in self._spans.get_finished_spans()),
        }
        with connection.cursor() as cursor:
            for table in connection.introspection.table_names():
                cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
                places[table] = json.dumps(cursor.fetchall(), default=_as_text)
        # What the app chose to remember is the app's own data.
        kept = MemoryEntry._meta.db_table
        places[kept] = places[kept].replace(REMEMBERED, "")
        # A tool writes a ToolError's message to be read, and the timeline shows it.
        places["runs_eventbatch"] = places["runs_eventbatch"].replace("canary-refusal", "")
        found = {}
        for place, text in places.items():
            for name in re.findall(r"canary-(\w+)", text):
                found.setdefault(name, set()).add(place)
        return found

    def left_behind(self):
        async_to_sync(delete_stale_chunks)()
        assert self.run_id in self._spans.get_finished_spans()[-1].to_json()
        return self.canaries()


def _as_text(value):
    return bytes(value).decode("latin-1") if isinstance(value, bytes | memoryview) else str(value)


@pytest.fixture
def rig(store, serve_apps, caplog, monkeypatch):
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    # The public setter works only once in a process.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    due_at_once = commits._CHUNKS_UNTIL.replace(f"+ {commits.CHUNK_SECONDS}", "")
    monkeypatch.setattr(commits, "_CHUNKS_UNTIL", due_at_once)
    caplog.set_level(logging.DEBUG)
    return Rig(store, serve_apps, caplog, spans)


SESSION = {"use": "session", "handler": handler}


def test_a_handlers_run_with_a_wait_and_an_edit_leaves_nothing(rig):
    rig.load(STREAMED, runner=SESSION)
    rig.queue()
    waiting = rig.advance()
    meanwhile = rig.canaries()
    assert "input" not in meanwhile
    assert {"result", "context", "memory", "stream", "argument"} <= meanwhile.keys()
    assert not {"logs", "spans"} & set().union(*meanwhile.values())

    assert rig.answer(waiting, decision="edit", edited_args=EDIT).output == "Paid."
    assert rig.desk.refund.calls == [EDIT]
    assert rig.left_behind() == {}
    assert rig.asker.get(f"runs/{rig.run_id}").json()["input"].startswith("Refund me. I am [")


@pytest.mark.parametrize("ending", ["approve", "reject", "cancel"])
def test_a_tool_loop_leaves_nothing_however_its_wait_ends(rig, ending):
    first = [tool_call("look_up", query="canary-query"), tool_call("crash"), tool_call("refuse")]
    second = {"text": "canary-aside", "tool_calls": [{"name": "refund", "arguments": PAYMENT}]}
    rig.load(first, second, "Paid.")
    rig.queue()
    waiting = rig.advance()
    assert {"result", "aside"} <= rig.canaries().keys()
    if ending == "cancel":
        assert rig.asker.post(f"runs/{rig.run_id}/cancel").json()["status"] == "cancelled"
    else:
        assert rig.answer(waiting, decision=ending).status.is_terminal
    assert rig.left_behind() == {}


def test_the_result_given_for_an_unknown_outcome_is_kept_only_masked(rig):
    rig.load(tool_call("refund", **PAYMENT | {"usd": 5}), "Paid.", pays=crash)
    rig.queue()
    result = "Paid to canary-receipt@example.com"
    assert rig.answer(rig.advance(), decision="happened", result=result).ok
    assert rig.left_behind() == {}


@pytest.mark.parametrize("app_is_served", [True, False])
def test_a_run_that_is_cancelled_in_the_queue_keeps_no_raw_input(rig, serve_apps, app_is_served):
    rig.load()
    rig.queue()
    if not app_is_served:
        serve_apps([])
    assert rig.asker.post(f"runs/{rig.run_id}/cancel").json()["status"] == "cancelled"
    assert rig.canaries() == {}


def test_a_handlers_exception_is_named_but_not_quoted(rig):
    async def failing(s, text):
        crash()

    rig.load(runner={"use": "session", "handler": failing})
    rig.queue()
    assert "RuntimeError" in rig.advance().error.message
    assert rig.left_behind() == {}


def test_where_no_server_runs_prune_deletes_streamed_text(rig):
    rig.load(STREAMED, runner=SESSION)
    rig.queue()
    rig.answer(rig.advance(), decision="approve")
    assert rig.canaries().keys() == {"stream"}
    call_command("prune")
    assert rig.canaries() == {}


def test_the_search_finds_content_where_it_is_asked_for(rig):
    rig.load(STREAMED, runner=SESSION, observability={"capture_content": True})
    rig.queue()
    rig.answer(rig.advance(), decision="approve")
    found = rig.left_behind()
    assert (found["system"], found["result"]) == ({"runs_eventbatch"}, {"runs_eventbatch", "spans"})
    assert not {"input", "argument"} & found.keys()
