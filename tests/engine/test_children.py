"""Child runs: as writes, under a parent's retry, and on one budget."""

import asyncio

import pytest

import harnessweaver as hw
from harnessweaver.engine import answer_request
from harnessweaver.engine.waits import backstop
from harnessweaver.providers.builtin.stores.memory import MemoryStore, MemoryStoreConfig
from harnessweaver.testing import scripted
from tests.support.desk import FINANCE, Desk, cause
from tests.support.families import TASKS, pays
from tests.support.shapes import arguments_shown, first_let, many_turns


async def thinks(s, input):
    return await s.generate(messages=[hw.Message.user(str(input))])


def family(parent, child=pays):
    handlers = {"refund": parent, "child": child}
    return {name: {"runner": {"use": "session", "handler": h}} for name, h in handlers.items()}


def starting(usd):
    async def parent(s, input):
        await s.run("child", usd)
        await s.tool("refund", usd=250)

    return parent


async def test_a_child_that_wrote_holds_its_new_form():
    desk = Desk(tasks=family(starting(20)))
    waiting = await desk.run()
    desk.restart(tasks=family(starting(21)))
    held = await desk.answer(waiting)
    assert (arguments_shown(held.approval), desk.paid) == (({"input": 21}, [{"input": 20}]), [20])


async def test_a_child_that_ended_without_a_write_holds_nothing():
    desk = Desk(tasks=family(starting(20), thinks))
    waiting = await desk.run()
    desk.restart(tasks=family(starting(21), thinks))
    assert ((await desk.answer(waiting)).status, desk.paid) == ("completed", [250])


def beside(usd):
    async def parent(s, input):
        await asyncio.gather(s.tool("refund", usd=250), s.run("child", usd))

    return parent


async def with_a_barred_child():
    """The desk, the parent's result, and the id of its child, whose 300 have been approved."""
    desk = Desk(tasks=family(beside(300)))
    waiting = await desk.run()
    desk.restart(tasks=family(beside(1)))
    held = await desk.answer(waiting)
    of_child = waiting.approvals[1]
    await desk.harness.approve(of_child.run_id, of_child.approval_id, approver=FINANCE)
    return desk, held, of_child.run_id


@pytest.mark.parametrize(("answer", "paid"), [("retry", [250, 300]), ("continue", [250, 300, 1])])
async def test_the_untaken_child_of_a_diverged_parent_starts_no_write(answer, paid):
    desk, held, _ = await with_a_barred_child()
    assert (held.approval.kind, desk.paid) == ("diverged", [250])

    if answer == "retry":
        desk.restart(tasks=family(beside(300)))
    assert ((await desk.answer(held, answer)).status, desk.paid) == ("completed", paid)


async def broken(s, input):
    raise ConnectionError


async def test_the_barred_child_of_a_failed_parent_goes_on_only_with_its_parent():
    desk, held, child_id = await with_a_barred_child()
    desk.restart(tasks=family(broken))
    await desk.answer(held, "retry")
    assert (cause(await desk.harness.retry(child_id)), desk.paid) == ("parent_failed", [250])

    desk.restart(tasks=family(beside(300)))
    await desk.store.reopen(held.run_id)
    assert (cause(await desk.harness.retry(child_id)), desk.paid) == ("parent_failed", [250])
    assert ((await desk.harness.resume(held.run_id)).status, desk.paid) == ("completed", [250, 300])


async def test_a_barred_child_ends_with_its_stopped_parent_though_another_process_holds_it():
    desk, held, child_id = await with_a_barred_child()
    desk.store._rows[child_id].wake()
    claim = await desk.store.acquire(child_id)
    await desk.answer(held, "stop")
    assert ((await desk.runtime.go_on(claim)).status, desk.paid) == ("cancelled", [250])


async def test_continue_revives_a_barred_child_that_had_failed_with_its_parent():
    desk, held, _ = await with_a_barred_child()
    desk.restart(tasks=family(broken))
    await desk.answer(held, "retry")
    held = await desk.restart(tasks=family(beside(1))).retry(held.run_id)
    assert ((await desk.answer(held, "continue")).status, desk.paid) == ("completed", [250, 300, 1])


async def test_a_barred_run_that_is_retried_alone_fails_with_its_child():
    async def child(s, usd):
        await s.run("pays", usd)

    def deploy(parent):
        return desk.restart(tasks=TASKS | family(parent, child))

    desk = Desk()
    deploy(beside(300))
    waiting = await desk.run()
    deploy(beside(1))
    held, request = await desk.answer(waiting), waiting.approvals[1]
    await desk.harness.approve(request.run_id, request.approval_id, approver=FINANCE)
    deploy(broken)
    await desk.answer(held, "retry")
    child_id = (await desk.store.load_run(request.run_id)).record.envelope.parent_run_id
    assert cause(await desk.harness.retry(child_id)) == "parent_failed"
    assert ((await deploy(beside(300)).retry(held.run_id)).ok, desk.paid) == (True, [250, 300])


async def test_a_bar_does_not_reach_a_run_that_the_barred_child_only_submitted():
    async def child(s, usd):
        submitted.append(await desk.harness.submit("pays", 400))
        await pays(s, usd)

    desk, submitted = Desk(), []
    desk.restart(tasks=TASKS | family(beside(300), child))
    waiting = await desk.run()
    apart = await desk.harness.result(submitted[0])
    desk.restart(tasks=TASKS | family(beside(1), child))
    assert (await desk.answer(waiting)).approval.kind == "diverged"
    assert ((await desk.answer(apart)).status, desk.paid) == ("completed", [250, 400])


async def test_a_child_that_a_person_cancels_after_its_parents_retry_stays_cancelled():
    async def sleeps_first(s, input):
        await s.sleep("1h")
        return await reports(s, input)

    desk = Desk(tasks=family(reports))
    waiting = await desk.run()
    desk.store._rows[waiting.run_id].wake()
    await desk.restart(tasks=family(broken)).result(waiting.run_id)
    await desk.restart(tasks=family(sleeps_first)).retry(waiting.run_id)
    await desk.harness.retry(waiting.approval.run_id)
    assert (await desk.harness.cancel(waiting.approval.run_id)).status == "cancelled"


async def reports(s, input):
    return (await s.run("child", 300)).status


@pytest.mark.parametrize("commits_first", [False, True])
async def test_a_parent_may_be_retried_before_its_child_has_heard_that_it_failed(commits_first):
    async def parent(s, input):
        if commits_first:
            await thinks(s, 1)
            await thinks(s, 2)
        return await reports(s, input)

    desk = Desk("one", "two", tasks=family(reports))
    waiting = await desk.run()
    request, elsewhere = waiting.approval, desk.runtime
    approved = hw.ApprovalDecision(
        approval_id=request.approval_id, decision="approve", approver=FINANCE
    )
    await answer_request(desk.store, request.run_id, approved, now=desk.clock.now())
    claim = await desk.store.acquire(request.run_id)
    desk.store._rows[waiting.run_id].wake()
    await desk.restart(tasks=family(broken)).result(waiting.run_id)

    retry = asyncio.create_task(desk.restart(tasks=family(parent)).retry(waiting.run_id))
    await many_turns()
    assert cause(await elsewhere.go_on(claim)) == "parent_failed"
    assert ((await retry).output, desk.paid) == ("completed", [300])


async def test_a_child_that_the_store_has_forgotten_is_not_started_anew():
    async def parent(s, input):
        assert (await s.run("child", 20)).ok

    store = MemoryStore(MemoryStoreConfig(max_finished_runs=1))
    desk = Desk(store=store, tasks=family(parent, failing_once()))
    retried = await desk.harness.retry((await desk.run()).run_id)
    assert (cause(retried), desk.paid) == ("child_missing", [20])


async def test_a_parent_fails_rather_than_wait_for_a_run_that_would_never_wake_it():
    async def parent(s, input):
        return (await desk.harness.run("child", 300, idempotency_key="k")).status

    desk = Desk(tasks=family(parent))
    first, second = await desk.run(), await desk.run()
    assert second.error.type == "IdempotencyConflict"
    assert (await desk.answer(first)).ok
    assert ((await desk.harness.retry(second.run_id)).output, desk.paid) == ("completed", [300])


async def test_a_child_that_starts_to_wait_just_as_it_is_cancelled_ends(monkeypatch):
    async def slow(s, usd):
        await go_on.wait()
        await pays(s, usd)

    async def let_it_wait_first(run_id):
        go_on.set()
        await desk.harness.result(run_id)

    desk, go_on = Desk(tasks=family(slow)), asyncio.Event()
    run_id = await desk.harness.submit("refund", 300)
    await many_turns()
    first_let(monkeypatch, desk.store, "request_cancel", let_it_wait_first)
    await desk.runtime.cancel_child(run_id)
    assert (await desk.store.load_run(run_id)).record.status == "cancelled"


def failing_once():
    failures = iter([True])

    async def child(s, usd):
        await s.tool("refund", usd=usd)
        await thinks(s, usd)
        if next(failures, False):
            raise ConnectionError
        return "done"

    return child


async def test_a_barred_child_is_woken_though_a_pass_asked_for_it_too_late_to_start_it(monkeypatch):
    monkeypatch.setattr(backstop, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr(backstop, "LINGER_SECONDS", 0.05)

    def paying_first(usd):
        async def parent(s, input):
            await pays(s, usd)
            await s.run("child", 250)

        return parent

    async def asks_late(s, input):
        async def late():
            await asyncio.wait([fee])
            await many_turns()
            await s.run("child", 250)

        fee = asyncio.create_task(pays(s, 21))
        await asyncio.gather(fee, late())

    async def answer(parent, request, decision):
        harness = desk.restart(tasks=family(parent))
        await harness.approve(request.run_id, request.approval_id, decision, approver=FINANCE)
        return await harness.resume(waiting.run_id)

    desk = Desk(tasks=family(paying_first(20)))
    waiting = await desk.run()
    desk.restart(tasks=family(paying_first(21)))
    desk.store._rows[waiting.run_id].wake()
    held = await desk.harness.resume(waiting.run_id)
    await answer(paying_first(21), waiting.approval, "approve")
    held = await answer(asks_late, held.approval, "retry")
    ended = await answer(paying_first(20), held.approval, "retry")
    assert (ended.status, desk.paid) == ("completed", [20, 250])


async def test_retrying_a_parent_retries_its_failed_child_and_charges_for_it_once():
    async def parent(s, input):
        child = await s.run("child", 20)
        assert child.ok
        return child.output

    desk = Desk({"text": "Yes", "cost_usd": 1}, tasks=family(parent, failing_once()))
    failed = await desk.run()
    retried = await desk.harness.retry(failed.run_id)
    assert (failed.status, retried.output, retried.cost_usd, desk.paid) == (
        "failed",
        "done",
        1,
        [20],
    )


async def test_retrying_a_child_that_had_not_written_is_held_as_starting_one_is():
    async def fails_at_first(s, usd):
        if usd == 20 and not desk.paid:
            raise RuntimeError
        await pays(s, usd)

    def needing(usd):
        async def parent(s, input):
            assert (await s.run("child", usd)).ok
            await s.tool("refund", usd=250)

        return family(parent, fails_at_first)

    desk = Desk(tasks=needing(20))
    failed = await desk.run()
    waiting = await desk.restart(tasks=needing(21)).retry(failed.run_id)
    assert (waiting.approval.kind, desk.paid) == ("approval", [21])
    desk.restart(tasks=needing(20))
    held = await desk.answer(waiting)
    assert (arguments_shown(held.approval), desk.paid) == (({"input": 20}, [{"input": 21}]), [21])


async def test_a_failed_child_stays_failed_once_its_parent_has_written_instead():
    failures = iter([True])

    async def parent(s, input):
        child = await s.run("child", 20)
        if not child.ok:
            await s.tool("refund", usd=30)
        assert not next(failures, False)
        return child.status

    desk = Desk(tasks=family(parent, failing_once()))
    retried = await desk.harness.retry((await desk.run()).run_id)
    assert (retried.output, desk.paid) == ("failed", [20, 30])


async def test_a_waiting_child_fails_with_its_parent_and_is_retried_with_it():
    failures = iter([True])

    async def parent(s, input):
        waited = await asyncio.gather(s.run("child", 250), return_exceptions=True)
        assert not next(failures, False)
        return str(getattr(waited[0], "status", ""))

    desk = Desk(tasks=family(parent))
    failed = await desk.run()
    assert failed.status == "failed"
    waiting = await desk.harness.retry(failed.run_id)
    assert ((await desk.answer(waiting)).output, desk.paid) == ("completed", [250])


async def test_a_child_whose_caller_timed_out_is_joined_by_the_retry():
    started, may_end = asyncio.Event(), asyncio.Event()

    async def child(s, usd):
        await s.tool("refund", usd=usd)
        started.set()
        await may_end.wait()

    async def parent(s, input):
        first = asyncio.create_task(s.run("child", 20))
        await started.wait()
        first.cancel()
        await asyncio.wait([first])
        may_end.set()
        return (await s.run("child", 20)).status

    desk = Desk(tasks=family(parent, child))
    assert ((await desk.run()).output, desk.paid) == ("completed", [20])


async def test_a_child_that_its_parent_gave_up_on_is_cancelled():
    started, children = asyncio.Event(), []

    async def child(s, usd):
        children.append(s.run_id)
        started.set()
        await asyncio.Event().wait()

    async def parent(s, input):
        abandoned = asyncio.create_task(s.run("child"))
        await started.wait()
        abandoned.cancel()
        await asyncio.wait([abandoned])

    desk = Desk(tasks=family(parent, child))
    assert (await desk.run()).ok
    assert (await desk.harness.result(children[0])).status == "cancelled"


class Slow:
    """A model whose calls overlap, and which says how many did at most."""

    def __init__(self, **reply):
        self._model, self._at_work, self.most_at_once = scripted(reply), 0, 0

    async def generate(self, request, env):
        self._at_work += 1
        self.most_at_once = max(self.most_at_once, self._at_work)
        for _ in range(200):
            await asyncio.sleep(0)
        self._at_work -= 1
        return await self._model.generate(request, env)


async def calls_side_by_side(s, input):
    await asyncio.gather(*(thinks(s, number) for number in range(10)))


async def children_side_by_side(s, input):
    await asyncio.gather(*(s.run("child", number) for number in range(10)))


@pytest.mark.parametrize("parent", [calls_side_by_side, children_side_by_side])
async def test_work_side_by_side_passes_a_budget_by_one_call_at_most(parent):
    desk = Desk(tasks=family(parent, thinks), budgets={"per_run": {"max_usd": 1}})
    desk.model = Slow(text="Yes", cost_usd=0.33)
    desk.restart()
    assert (await desk.run()).cost_usd == pytest.approx(1.32)


@pytest.mark.parametrize("parent", [calls_side_by_side, children_side_by_side])
async def test_calls_that_surely_fit_do_not_wait_for_each_other(parent):
    models = {"default": "m", "prices": {"m": {"input_per_mtok": 1, "output_per_mtok": 1}}}
    desk = Desk(tasks=family(parent, thinks), budgets={"per_run": {"max_usd": 1}}, models=models)
    desk.model = Slow(text="Yes")
    desk.restart()
    assert ((await desk.run()).status, desk.model.most_at_once) == ("completed", 10)


async def test_children_that_are_resumed_later_still_share_the_budget():
    async def child(s, number):
        await s.tool("refund", usd=200 + number)
        await thinks(s, number)

    async def parent(s, input):
        children = await asyncio.gather(*(s.run("child", number) for number in range(3)))
        return [cause(each) for each in children]

    desk = Desk(
        {"text": "Yes", "cost_usd": 0.5},
        tasks=family(parent, child),
        budgets={"per_run": {"max_usd": 1}},
    )
    result = await desk.run()
    while result.approval:
        result = await desk.answer(result)
    assert (result.output, result.cost_usd) == ([None, None, "budget_exceeded"], 1)
