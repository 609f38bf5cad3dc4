"""`harnessweaver runs check`, and the requests of the runs that it finds, after a deploy."""

import io
import json
import sys
from types import ModuleType

import pytest
from asgiref.sync import async_to_sync
from django.apps import apps
from django.core.management import call_command
from django.test import Client

import harnessweaver as hw
from harnessweaver.engine import Runtime, answer_request
from harnessweaver.spec import load_spec
from tests.support.people import owner

MODULE = "deployed_desk"
AMOUNT = {"type": "object", "properties": {"usd": {"type": "number"}}, "required": ["usd"]}


async def fee_then_refund(s, order):
    await s.tool("pay", usd=20)
    return await s.tool("pay", usd=250)


class Desk:
    """An app whose code and files a test changes. `calls` is all that reaches the outside."""

    def __init__(self, folder, store, serve_apps, monkeypatch):
        self.folder, self._store, self._serve = folder, store, serve_apps
        self.calls = []
        self.code = ModuleType(MODULE)
        self.code.pay = lambda usd, note=None: self.calls.append(usd) or "paid"
        self.code.look = lambda: self.calls.append("look") or {"usd": 20}
        self.code.child = fee_then_refund
        monkeypatch.setitem(sys.modules, MODULE, self.code)
        self.deploy()

    def deploy(self, handler=fee_then_refund, *, task="refund", sections=None, **pay):
        self.code.handler = handler
        gate = {"when": "args.usd > 100", "approver_role": "finance", "quorum": 1}
        pay = {"input_schema": AMOUNT, "side_effect": "write_external", "approval": gate, **pay}
        for name, rules in {"pay": pay, "look": {"side_effect": "read"}}.items():
            spec = {"handler": f"{MODULE}:{name}", "description": name, **rules}
            self._write(f"{name}.tool.yaml", "Tool", name, spec=spec)
        tasks = {
            name: {"runner": {"use": "session", "handler": f"{MODULE}:{function}"}}
            for name, function in {task: "handler", "child": "child"}.items()
        }
        rest = {
            "models": {"provider": "scripted", "replies": ["Fine."]},
            "tools": {"manifests": ["*.tool.yaml"]},
            "tasks": tasks,
            **(sections or {}),
        }
        self._write("harness.yaml", "Harness", "desk", **rest)
        self.runtime = Runtime(load_spec(self.folder / "harness.yaml"), store=self._store)
        self._serve([self.runtime])

    def _write(self, file, kind, name, **content):
        head = {"apiVersion": "harnessweaver/v1", "kind": kind, "metadata": {"name": name}}
        (self.folder / file).write_text(json.dumps(head | content))

    def enqueue(self, **options):
        return async_to_sync(self.runtime.enqueue)("refund", "A1", tenant="acme", **options)

    def start(self, **options):
        return async_to_sync(self.runtime.advance)(self.enqueue(**options))

    def answer(self, waiting, decision="approve"):
        request, approver = waiting.approval, hw.Principal(id="fay", roles=("finance",))
        given = hw.ApprovalDecision(
            approval_id=request.approval_id, decision=decision, approver=approver
        )
        now = self.runtime.clock.now()
        async_to_sync(answer_request)(self._store, request.run_id, given, now=now)

    def check(self):
        """The exit code and the output. It also asserts that nothing was called or changed."""
        before, output, code = (list(self.calls), every_row()), io.StringIO(), 0
        try:
            call_command("runs", "check", str(self.folder), stdout=output)
        except SystemExit as stop:
            code = stop.code
        assert (self.calls, every_row()) == before
        return code, output.getvalue()


def every_row():
    ours = (model for model in apps.get_models() if model.__module__.startswith("dashboard."))
    return {model: list(model._base_manager.values_list()) for model in ours}


@pytest.fixture
def desk(tmp_path, store, serve_apps, monkeypatch):
    return Desk(tmp_path, store, serve_apps, monkeypatch)


async def with_a_new_read(s, order):
    await s.tool("look")
    await s.step("note", pytest.fail, "A step was called.")
    return await fee_then_refund(s, order)


async def with_a_higher_fee(s, order):
    await s.tool("pay", usd=21)
    return await s.tool("pay", usd=250)


async def with_a_higher_fee_afterwards(s, order):
    await s.tool("look")
    await s.tool("pay", usd=250)
    return await s.tool("pay", usd=21)


async def with_a_fee_from_a_read(s, order):
    await s.tool("pay", usd=(await s.tool("look"))["usd"])
    return await s.tool("pay", usd=250)


async def with_a_new_prompt(s, order):
    await s.generate(messages=[hw.Message.user("Shall we?")])
    return await fee_then_refund(s, order)


async def with_a_bug(s, order):
    return order.missing


DEPLOYS_THAT_STOP_THE_CALL = [
    ({"enabled": False}, "is disabled in its manifest"),
    ({"task": "renamed"}, "refund"),
    ({"input_schema": {**AMOUNT, "required": ["usd", "note"]}}, "no longer fit it"),
    (
        {"sections": {"policy": {"rules": [{"when": "args.usd > 200", "effect": "deny"}]}}},
        "policy",
    ),
    ({"sections": {"tools": {"manifests": ["look.tool.yaml"]}}}, "No manifest describes"),
]
WITH_A_NOTE = {**AMOUNT, "properties": {**AMOUNT["properties"], "note": {"type": "string"}}}


@pytest.mark.parametrize(
    ("deploy", "code", "said"),
    [
        ({}, 0, None),
        ({"handler": with_a_new_read}, 0, None),
        ({"input_schema": WITH_A_NOTE}, 0, None),
        ({"handler": with_a_higher_fee}, 1, "would diverge. This call of pay may repeat"),
        ({"handler": with_a_higher_fee_afterwards}, 1, "would diverge"),
        ({"handler": with_a_bug}, 1, "would stop. It would end as failed: The task's code raised"),
        ({"handler": with_a_fee_from_a_read}, 0, "can't be foreseen"),
        ({"handler": with_a_new_prompt}, 0, "can't be foreseen"),
        *((deploy, 1, "would stop") for deploy, _ in DEPLOYS_THAT_STOP_THE_CALL),
    ],
)
def test_it_lists_the_runs_that_a_deploy_would_harm(desk, deploy, code, said):
    waiting = desk.start()
    desk.deploy(**deploy)

    exit_code, output = desk.check()

    assert exit_code == code, output
    assert "Checked 1 unfinished run" in output
    if said is None:
        assert waiting.run_id not in output
    else:
        assert f"{waiting.run_id} (task refund, tenant acme) {said}" in output


def test_the_run_goes_on_as_if_it_had_never_been_checked(desk):
    waiting = desk.start()
    assert desk.check()[0] == 0

    desk.answer(waiting)

    assert async_to_sync(desk.runtime.advance)(waiting.run_id).ok
    assert desk.calls == [20, 250]
    assert desk.check() == (0, "No unfinished runs to check.\n")


def test_queued_and_answered_runs_are_checked_and_a_rejection_is_no_fault(desk):
    queued, approved, rejected = desk.enqueue(), desk.start(), desk.start()
    desk.answer(approved)
    desk.answer(rejected, "reject")
    assert desk.check() == (0, "Checked 3 unfinished runs: 3 would go on.\n")

    desk.deploy(enabled=False)

    code, output = desk.check()
    assert (code, queued in output, approved.run_id in output) == (1, True, True)


def test_it_says_whether_a_rollback_frees_a_run_that_has_diverged(desk):
    waiting = desk.start()
    desk.deploy(with_a_higher_fee)
    desk.answer(waiting)
    assert async_to_sync(desk.runtime.advance)(waiting.run_id).approval.kind == "diverged"
    assert desk.check()[0] == 1

    desk.deploy()

    assert desk.check()[0] == 0


def test_a_direct_run_goes_on_under_a_new_prompt_but_not_without_its_tool(desk):
    calls = [{"name": "pay", "arguments": {"usd": usd}} for usd in (20, 250)]
    models = {"provider": "scripted", "replies": [{"tool_calls": calls}, "Done."]}

    def deploy(tools, prompt):
        (desk.folder / "prompts").mkdir(exist_ok=True)
        (desk.folder / "prompts/refund.md").write_text(prompt)
        task = {"tools": tools, "prompt": "refund"}
        desk.deploy(sections={"models": models, "tasks": {"refund": task}})

    deploy(tools=["pay"], prompt="Be kind.")
    assert desk.start().approval
    deploy(tools=["pay", "look"], prompt="Be brief.")
    assert desk.check() == (0, "Checked 1 unfinished run: 1 would go on.\n")

    deploy(tools=["look"], prompt="Be brief.")

    assert "1 would stop" in desk.check()[1]
    (request,) = Client(headers=owner().bearer()).get("/api/v1/approvals").json()["items"]
    assert "pay" in request["obstacle"]


def test_a_turn_is_checked_with_its_thread_s_history(desk):
    async def pays_for_each_message(s, order):
        history = await s.history()
        await s.tool("pay", usd=len(history))
        return "Hello." if not history else await s.tool("pay", usd=250)

    desk.deploy(pays_for_each_message)
    assert desk.start(thread="t").ok
    assert desk.start(thread="t").approval
    desk.enqueue(thread="t")

    assert desk.check() == (0, "Checked 2 unfinished runs: 2 would go on.\n")


@pytest.mark.parametrize("wait", ["sleep", "ask"])
def test_it_sees_past_a_timer_and_a_question(desk, wait):
    def charging(fee):
        async def handler(s, order):
            if fee:
                await s.tool("pay", usd=fee)
            await (s.sleep("1h") if wait == "sleep" else s.ask("Go on?"))
            return await s.tool("pay", usd=5)

        return handler

    desk.deploy(charging(20))
    assert desk.start().status == "awaiting_approval"
    assert desk.check() == (0, "Checked 1 unfinished run: 1 would go on.\n")

    desk.deploy(charging(None))

    assert "1 would diverge" in desk.check()[1]


def test_middleware_hears_of_no_answer_or_end_that_never_was(desk):
    @hw.middleware(hooks=["approval.resolved", "tool.after", "run.end"], fail_mode="closed")
    async def sink(event, env):
        desk.calls.append(type(event).__name__)

    desk.code.plugin = hw.Plugin(namespace="desk", version="1.0.0", middleware=(sink,))
    desk.deploy(sections={"plugins": {"local": [MODULE]}, "middleware": [{"use": "desk.sink"}]})
    desk.start()

    assert desk.calls == [20, "ToolResultEvent"]
    assert desk.check()[0] == 0


def test_a_parent_and_its_child_are_each_checked(desk):
    def parent_of(order):
        async def handler(s, _):
            return (await s.run("child", order)).output

        return handler

    desk.deploy(parent_of("A1"))
    waiting = desk.start()
    assert desk.check() == (0, "Checked 2 unfinished runs: 2 would go on.\n")

    desk.deploy(parent_of("A2"))

    code, output = desk.check()
    assert code == 1
    assert f"{waiting.run_id} (task refund, tenant acme) would diverge" in output


@pytest.mark.parametrize(("deploy", "why"), DEPLOYS_THAT_STOP_THE_CALL)
def test_a_request_says_when_its_call_can_no_longer_be_made(desk, deploy, why):
    olivia, approval_id = owner(), desk.start().approval.approval_id
    browser, api = olivia.client(), Client(headers=olivia.bearer())

    def told():
        one = api.get(f"/api/v1/approvals/{approval_id}").json()
        (listed,) = api.get("/api/v1/approvals").json()["items"]
        assert listed["obstacle"] == one["obstacle"]
        several = {"id": approval_id, "decision": "approve"}
        pages = (
            browser.get(f"/approvals/{approval_id}/"),
            browser.get("/approvals/several/", several),
        )
        return one["obstacle"], ["can no longer be made" in page.text for page in pages]

    desk.deploy(**deploy)
    obstacle, on_pages = told()
    assert why.lower() in obstacle.lower()
    assert on_pages == [True, True]

    desk.deploy(input_schema=WITH_A_NOTE)
    assert told() == (None, [False, False])
