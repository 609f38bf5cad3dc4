"""A run's `end_user`, and the names that a caller may give."""

import pytest

from harnessweaver.errors import IdempotencyConflict, ValidationFailed
from harnessweaver.testing import FakeTool, harness_for_test


async def looking_up(s, input):
    await s.tool("lookup")
    return [s.envelope.end_user, s.envelope.thread]


async def delegating(s, input):
    return (await s.run("t")).output


def desk(**sections):
    tasks = {
        "t": {"runner": {"use": "session", "handler": looking_up}, "tools": ["lookup"]},
        "parent": {"runner": {"use": "session", "handler": delegating}},
    }
    return harness_for_test({"tasks": tasks, **sections}, tools=[FakeTool("lookup", {})])


async def test_policy_sees_the_end_user_and_an_empty_one_where_there_is_none():
    harness = desk(policy={"rules": [{"when": "end_user.startsWith('guest')", "effect": "deny"}]})
    statuses = [(await harness.run("t", end_user=who)).status for who in ("guest-1", "ada", None)]
    assert statuses == ["blocked", "completed", "completed"]
    assert (await harness.authorize("lookup", task="t", end_user="guest-1")).decision == "block"


async def test_a_child_has_its_parents_end_user_and_is_no_turn_of_its_thread():
    assert (await desk().run("parent", thread="a", end_user="ada")).output == ["ada", None]


@pytest.mark.parametrize("other", [{"end_user": "bob"}, {"thread": "b"}, {"end_user": None}])
async def test_an_idempotency_key_never_gives_the_run_of_another_end_user_or_thread(other):
    harness, first = desk(), {"idempotency_key": "k", "thread": "a", "end_user": "ada"}
    assert (await harness.run("t", **first)).run_id == await harness.submit("t", **first)
    with pytest.raises(IdempotencyConflict):
        await harness.run("t", **first | other)


@pytest.mark.parametrize("field", ["thread", "end_user"])
@pytest.mark.parametrize("name", ["", "x" * 256, "a\0", "\ud800", 7], ids=ascii)
async def test_a_name_that_could_not_be_kept_exactly_is_refused(field, name):
    with pytest.raises(ValidationFailed, match=f"{field} must be text"):
        await desk().run("t", **{field: name})
