import random
from itertools import permutations

import pytest

import harnessweaver as hw
from harnessweaver.errors import LockViolation, PolicyDenied, SpecError
from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.providers.builtin.stores.sqlite import SqliteConfig, SqliteStore
from tests.support import stage_scenarios
from tests.support.desk import handled_by
from tests.support.receivers import mail_server
from tests.support.stage_scenarios import (
    BOTH,
    CFO,
    CFO_RULE,
    CHAIN,
    DEPUTY,
    MANAGER,
    Payments,
    person,
)

STAGED_RULE = {"id": "big", "when": "true", "effect": "require_approval", "stages": CHAIN}


class TestInMemory(stage_scenarios.OnAnyStore):
    @pytest.fixture
    def any_store(self):
        return MemoryStore()


class TestWithOnlyThePort(stage_scenarios.OnAnyStore):
    @pytest.fixture
    async def any_store(self, tmp_path):
        store = SqliteStore(SqliteConfig(path=tmp_path / "runs.db"))
        yield store
        await store.aclose()


@hw.middleware(name="holding", fail_mode="closed", hooks=["tool.before"])
async def holding(event, env):
    return hw.Continue() if event.approval else hw.Suspend("Held.", stages=CHAIN)


async def paying(session, input):
    return await session.tool("refund", usd=15_000)


HELD_OUTPUT = {"use": "pii.regex", "action": "require_approval"}
WORKFLOW = {"use": "workflow", "steps": [{"id": "pay", "handler": paying}]}
TOTAL = {"tools": ["refund"], "per": "day", "max": 0, "over": "require_approval"}
PLACES = {
    "rule": {"policy": {"rules": [STAGED_RULE]}},
    "middleware": {"middleware": ["desk.holding"], "items": {"middleware": [holding]}},
    "guard": {"guardrails": {"output": [HELD_OUTPUT | {"stages": CHAIN}]}},
    "guard by default": {"guardrails": {"output": [HELD_OUTPUT]}, "approvals": {"stages": CHAIN}},
    "risk": {"tools_section": {"approval_by_risk": {"low": "required"}}}
    | {"approvals": {"stages": CHAIN}},
    "total": {"tools_section": {"totals": [TOTAL | {"stages": CHAIN}]}},
    "handler": {"tasks": handled_by(paying, approvals={"tools": ["refund"], "stages": CHAIN})},
    "workflow": {"tasks": {"refund": {"runner": WORKFLOW}}, "policy": {"rules": [STAGED_RULE]}},
}


@pytest.mark.parametrize("place", PLACES)
async def test_stages_work_wherever_a_person_is_asked(place):
    sections = dict(PLACES[place])
    tools = sections.pop("tools_section", {})
    desk = Payments(None, **sections)
    desk.restart(tools=tools)
    waiting = await desk.answer(await desk.run(), by=BOTH)
    assert waiting.approval.approver_role == "cfo"
    await desk.refuses(waiting, BOTH, "already approved")
    assert (await desk.answer(waiting, by=CFO)).ok


@pytest.mark.parametrize(
    ("usd", "edited", "then"), [(500, 15_000, "cfo"), (15_000, 500, None), (500, 400, None)]
)
async def test_an_edit_evaluates_each_condition_again(usd, edited, then):
    desk = Payments({"stages": CHAIN}, usd=usd)
    result = await desk.answer(await desk.run(), "edit", by=MANAGER, edited_args={"usd": edited})
    assert (result.approval and result.approval.approver_role) == then
    assert desk.paid == ([] if then else [edited])


async def test_authorize_names_the_stages_that_apply():
    harness = Payments({"stages": CHAIN}).harness
    verdicts = [await harness.authorize("refund", {"usd": usd}) for usd in (5, 15_000)]
    assert [each.stages for each in verdicts] == [("manager",), ("manager", "cfo")]


async def test_a_condition_that_cannot_be_evaluated_applies():
    desk = Payments({"stages": [{"approver_role": "cfo", "when": "args.eur > 5"}]})
    assert (await desk.run()).approval.approver_role == "cfo"


async def test_nobody_is_asked_if_no_stage_applies_unless_a_default_deny_is_at_stake():
    assert (await Payments({"stages": CHAIN[1:]}, usd=5).run()).ok
    rules = [STAGED_RULE | {"stages": CHAIN[1:]}]
    assert (await Payments(None, usd=5, policy={"rules": rules}).run()).ok
    strict = Payments(None, usd=5, policy={"rules": rules, "default_effect": "deny"})
    assert (await strict.run()).status == "awaiting_approval"


async def test_one_vote_counts_for_two_roles_unless_that_is_forbidden():
    desk = Payments({"approver_role": "manager"}, policy={"rules": [CFO_RULE]})
    assert (await desk.answer(await desk.run(), by=BOTH)).ok


async def test_whoever_answered_another_control_early_is_still_asked_at_their_stage():
    desk = Payments({"stages": CHAIN}, policy={"rules": [CFO_RULE]})
    waiting = await desk.answer(await desk.answer(await desk.run(), by=CFO), by=MANAGER)
    assert desk.paid == []
    assert (await desk.answer(waiting, by=CFO)).ok


async def test_one_control_s_escalation_does_not_answer_for_another():
    hasty = {"approver_role": "cfo", "escalate_after": "1s", "escalate_to": "deputy"}
    rules = [STAGED_RULE | {"stages": [hasty]}]
    desk = Payments({"approver_role": "cfo"}, policy={"rules": rules})
    waiting = await desk.answer(await desk.after("1s", await desk.run()), by=DEPUTY)
    assert (waiting.approval.approver_role, desk.paid) == ("cfo", [])
    assert (await desk.answer(waiting, by=CFO)).ok


async def test_every_role_that_is_waited_for_gets_the_email(monkeypatch):
    monkeypatch.delenv("HARNESSWEAVER_TEST_MODE", raising=False)
    with mail_server() as server:
        email = {"use": "email", "host": "127.0.0.1", "port": server.port, "security": "none"}
        email |= {"from": "a@x.example", "roles": {"manager": "m@x.example", "cfo": "c@x.example"}}
        await Payments(
            {"approver_role": "manager"}, policy={"rules": [CFO_RULE]}, approvals=email
        ).run()
        twice = Payments({"stages": [CHAIN[0], CHAIN[0]]}, approvals=email)
        await twice.answer(await twice.run(), by=MANAGER)
    both, first, second = server.received
    assert sorted(both.recipients) == ["c@x.example", "m@x.example"]
    assert first["Message-ID"] != second["Message-ID"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"approver_role": "cfo"}, "approver_role belongs in a stage"),
        ({"stages": [{"when": "args.usd >"}]}, r"stages\[0\].when"),
        ({"stages": [{"aprover_role": "cfo"}]}, "approver_role"),
        ({"stages": [{"escalate_after": "1h"}]}, "needs escalate_to"),
    ],
)
def test_a_mistake_in_a_stage_is_found_at_load(rule, message):
    with pytest.raises(SpecError, match=message):
        Payments(None, policy={"rules": [STAGED_RULE | rule]})


@pytest.mark.parametrize(
    ("locked", "own"),
    [
        ({"approver_role": "cfo"}, "approvals: {stages: [{approver_role: intern}]}"),
        ({"approver_role": "cfo"}, "tasks: {t: {approvals: {stages: [{approver_role: intern}]}}}"),
        ({"stages": CHAIN}, "tasks: {t: {approvals: {approver_role: intern}}}"),
        ({"stages": CHAIN}, "tasks: {t: {approvals: {stages: [{approver_role: intern}]}}}"),
        ({"distinct_approvers": True}, "tasks: {t: {approvals: {distinct_approvers: false}}}"),
    ],
)
def test_a_lock_on_who_approves_cannot_be_got_round(tmp_path, locked, own):
    head = "apiVersion: harnessweaver/v1\nmetadata: {name: a}\nkind: "
    (tmp_path / "p.yaml").write_text(
        f"{head}Profile\napprovals: {locked}\nlocks: [approvals.{next(iter(locked))}]\n"
    )
    (tmp_path / "harness.yaml").write_text(f"{head}Harness\nextends: [./p.yaml]\n{own}\n")
    with pytest.raises(LockViolation):
        hw.load(tmp_path / "harness.yaml")


ROLES = ("manager", "cfo", "controller")


def random_stage(chance):
    stage = {"approver_role": chance.choice(ROLES), "quorum": chance.choice([1, 1, 2])}
    if chance.random() < 0.4:
        stage |= {"escalate_after": "1h", "escalate_to": chance.choice(["deputy", "cfo"])}
    return stage


@pytest.mark.parametrize("seed", range(60))
async def test_nobody_counts_twice_and_nothing_is_paid_short_of_the_chain(seed):
    """The engine must accept exactly the answers that this plain model of a chain accepts."""
    chance = random.Random(seed)
    stages = [random_stage(chance) for _ in range(chance.randint(2, 4))]
    limits = [0, *(chance.choice([0, 100, 1000]) for _ in stages[1:])]
    written = [s | {"when": f"args.usd > {n}"} for s, n in zip(stages, limits, strict=True)]
    people = [person(f"p{n}", *chance.sample([*ROLES, "deputy"], 2)) for n in range(12)]
    desk = Payments({"stages": written}, usd=5000, approvals={"timeout": None})

    def seats_for(usd):
        applying = (s for s, limit in zip(stages, limits, strict=True) if usd > limit)
        return [{**stage, "role": stage["approver_role"], "by": []} for stage in applying]

    def turn():
        return next((stage for stage in chain if len(stage["by"]) < stage["quorum"]), None)

    usd, chain, result = 5000, seats_for(5000), await desk.run()
    for _ in range(80):
        who, move, stage = chance.choice(people), chance.random(), turn()
        if move < 0.15:
            result = await desk.after("1h", result)
            stage["role"] = stage.get("escalate_to", stage["role"])
            continue
        edit = {"edited_args": {"usd": chance.choice([50, 500, 5000])}} if move < 0.25 else {}
        answer = desk.answer(result, "edit" if edit else "approve", by=who, **edit)
        if stage["role"] not in who.roles or any(who.id in each["by"] for each in chain):
            with pytest.raises(PolicyDenied):
                await answer
            continue
        result, was_first = await answer, stage is chain[0]
        if edit:
            usd = edit["edited_args"]["usd"]
            chain = seats_for(usd)
            if was_first or chain[0]["role"] in who.roles:
                chain[0]["by"].append(who.id)
        else:
            stage["by"].append(who.id)
        if turn() is None:
            assert (result.status, desk.paid) == ("completed", [usd])
            break
        assert (result.approval.approver_role, desk.paid) == (turn()["role"], [])


@pytest.mark.parametrize("seed", range(40))
async def test_separate_controls_are_met_exactly_when_each_role_has_its_own_people(seed):
    chance = random.Random(seed)
    quorums = {
        role: chance.choice([1, 1, 2]) for role in chance.sample(ROLES, chance.randint(2, 3))
    }
    rules = [CFO_RULE | {"id": r, "approver_role": r, "quorum": n} for r, n in quorums.items()]
    seats = [role for role, quorum in quorums.items() for _ in range(quorum)]
    people = [person(f"p{n}", *chance.sample(ROLES, chance.randint(1, 3))) for n in range(25)]
    desk = Payments(None, policy={"rules": rules}, approvals={"distinct_approvers": True})
    result, counted = await desk.run(), []

    def can_all_be_seated(voters):
        orders = permutations(seats, len(voters))
        return any(
            all(s in v.roles for s, v in zip(order, voters, strict=True)) for order in orders
        )

    for who in people:
        if not can_all_be_seated([*counted, who]):
            await desk.refuses(result, who, "needs the role")
            continue
        result, counted = await desk.answer(result, by=who), [*counted, who]
        assert bool(desk.paid) == (len(counted) == len(seats))
        if desk.paid:
            break
