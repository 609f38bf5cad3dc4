"""Threads through the API: reading them, erasing an end user, and retention."""

from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone

from dashboard.audit.models import Entry
from dashboard.audit.verification import verify_stored
from dashboard.core.served import runtimes
from dashboard.knowledge import memories
from dashboard.runs.models import Run, Thread, Turn
from dashboard.runs.retention import prune_runs
from dashboard.server.maintenance import release_unpaused
from dashboard.store.queue import RESTORED
from dashboard.tenancy.erasure import erase
from harnessweaver import Harness
from harnessweaver.contract.ports import END_USER_MARK
from tests.support.desk import Desk
from tests.support.people import make_person, outsider, owner, teammate
from tests.support.shopfloor import Api, Shop, order
from tests.support.tables import tables_holding
from tests.support.thread_scenarios import IBAN, OTHER_IBAN, REVERSIBLE, Chat


def test_threads_are_listed_and_read_under_the_grants_on_their_runs(shop):
    theo, viewer = teammate(), make_person("vera", allow=["view:refund"])
    for text in ("One", "Two", "Three"):
        shop.run(theo, "chat", text, thread="a", end_user="ada")
    shop.run(owner(), "refund", order(), thread="a")

    def listed(person, **query):
        return [each["task"] for each in Api(person).get("threads", **query).json()["items"]]

    assert [listed(each) for each in (theo, viewer, outsider())] == [["chat"], ["refund"], []]
    assert listed(owner(), thread="a") == ["refund", "chat"]
    assert listed(owner(), end_user="ada") == ["chat"]
    assert listed(owner(), cursor=Api(owner()).get("threads", limit=1).json()["next"]) == ["chat"]
    [thread] = Api(theo).get("threads").json()["items"]
    assert (thread["thread"], thread["end_user"], thread["principal"]) == ("a", "ada", "theo")
    path = f"threads/{thread['id']}"
    assert Api(viewer).get(path).status_code == 404
    latest = Api(theo).get(path, limit=2).json()
    earlier = Api(theo).get(path, cursor=latest["next"]).json()
    assert [turn["input"] for turn in earlier["turns"] + latest["turns"]] == ["One", "Two", "Three"]
    assert latest["turns"][0]["output"].startswith("Thanks")


def test_a_held_turn_says_what_it_is_behind_and_no_sweep_or_restore_lets_it_past(shop):
    api = Api(theo := teammate())
    waiting = shop.run(theo, "refund", order(500), thread="a")
    behind = api.post("runs", {"task": "refund", "input": order(), "thread": "a"}).json()["run_id"]
    release_unpaused()
    assert shop.advance(behind) is None
    Run.objects.filter(pk=behind).update(hold=RESTORED)
    assert Api(owner()).post(f"runs/{behind}/release").status_code == 200
    assert shop.advance(behind).status == "pending"
    run = api.get(f"runs/{behind}").json()
    assert (run["hold"], run["behind_run_id"]) == ("thread", waiting.run_id)
    assert "earlier turn" in run["summary"]
    turns = api.get(f"threads/{run['thread_id']}").json()["turns"]
    assert [turn.get("behind_run_id") for turn in turns] == [None, waiting.run_id]
    api.post(f"runs/{waiting.run_id}/cancel")
    assert shop.advance(behind).ok
    last = api.get(f"threads/{run['thread_id']}").json()["turns"][-1]
    assert (last["tool_calls"], "messages" in last) == (["look_up", "pay"], False)


def test_one_end_user_is_erased_alone(shop):
    theo, admin = teammate(), Api(owner())
    for person, who in ((theo, "ada-7"), (theo, "bob-8")):
        waiting = shop.run(
            person, "refund", order(500, message=f"I am {who}"), thread="a", end_user=who
        )
        memories.put(("acme", "theo", f"refund{END_USER_MARK}{who}"), "name", who, None)
        erasing = (f"end-users/{who}/erase", {"confirmation": who})
        assert "hasn't ended" in admin.post(*erasing).json()["message"]
        admin.post(f"approvals/{waiting.approval.approval_id}", {"decision": "approve"})
        assert shop.advance(waiting.run_id).ok
    assert len(admin.get("audit", q="bob-8").json()["items"]) == 1
    kept = tables_holding("ada-7")
    assert {"runs_thread", "runs_turn", "audit_entry", "knowledge_memoryentry"} <= kept
    assert Api(theo).post(*erasing).status_code == 403
    assert admin.post(erasing[0], {"confirmation": "bob"}).status_code == 422
    assert admin.post(erasing[0], erasing[1] | {"principal": "olivia"}).status_code == 404
    assert admin.post(*erasing).json() == {"runs": 1, "threads": 1, "memories": 1}
    assert (tables_holding("bob-8"), tables_holding("ada-7")) == (set(), kept)
    assert verify_stored("acme").problem is None


def test_the_form_erases_an_end_user_whose_runs_were_pruned(shop):
    api, client = Api(owner()), owner().client()
    run_id = shop.start(teammate(), "chat", "Hi", end_user="ada-7")
    api.post(f"runs/{run_id}/cancel")
    prune_runs("acme", timezone.now())
    assert tables_holding("ada-7") == {"audit_entry"}
    assert client.post("/end-users/erase/", {"end_user": "", "confirmation": ""}).status_code == 422
    client.post("/end-users/erase/", {"end_user": "ada-7", "confirmation": "ada-7"})
    assert tables_holding("ada-7") == set()
    assert Entry.objects.filter(action="run.cancelled").count() == 1


def test_a_principals_threads_are_erased_with_it(shop):
    shop.run(theo := teammate(), "chat", "Hi", thread="a")
    erase(owner().actor, theo.row.pk)
    assert (Thread.objects.count(), Turn.objects.count()) == (0, 0)


@pytest.fixture
def say(store):
    chat = Chat(store, guardrails=REVERSIBLE)

    def say(text):
        return async_to_sync(chat.say)(text, tenant="acme")

    say.chat = chat
    return say


def test_retention_takes_old_turns_with_the_values_that_only_they_mention(say):
    say(f"Old: {IBAN} and {OTHER_IBAN}")
    before = timezone.now()
    say(f"Still {OTHER_IBAN}")
    assert prune_runs("acme", before) == 1
    assert (tables_holding(IBAN), tables_holding(OTHER_IBAN)) == (set(), {"runs_thread"})
    say(f"Again {IBAN}")
    assert say.chat.shown == ["Still [IBAN_2]", "OK.", "Again [IBAN_3]"]
    prune_runs("acme", timezone.now())
    assert (Thread.objects.count(), Turn.objects.count()) == (0, 0)


def test_retention_spares_the_history_of_a_waiting_turn(say):
    say("hello")
    say("refund")
    assert prune_runs("acme", timezone.now() + timedelta(days=1)) == 0


def test_a_turns_words_are_stored_once_however_many_follow(say):
    say("an unusual opening")
    for _ in range(3):
        say("more")
    assert tables_holding("an unusual opening") == {"runs_run", "runs_turn"}
    assert Turn.objects.filter(messages__contains="an unusual opening").count() == 1


async def remember(s, text):
    before = await s.memory.get("said")
    await s.memory.put("said", text)
    return before


async def for_ada(s, text):
    await Harness(runtimes()["desk"]).run("remember", text, end_user="ada")
    await s.sleep("1d")


@pytest.fixture
def desk(store, serve_apps):
    handlers = (remember, for_ada)
    tasks = {each.__name__: {"runner": {"use": "session", "handler": each}} for each in handlers}
    serve_apps([runtime := Desk(store=store, tasks=tasks).runtime])
    return Shop(runtime)


def test_erasure_reaches_an_app_s_own_memory_also_after_the_runs_are_pruned(desk):
    theo = teammate()
    for who in ("ada", "bob"):
        desk.run(theo, "remember", who, end_user=who)
    prune_runs("acme", timezone.now())
    erased = Api(owner()).post("end-users/ada/erase", {"confirmation": "ada"})
    assert erased.json() == {"runs": 0, "threads": 0, "memories": 1}
    later = [desk.run(theo, "remember", "", end_user=who).output for who in ("ada", "bob")]
    assert later == [None, "bob"]


def test_an_end_user_s_run_is_not_erased_from_under_its_unfinished_parent(desk):
    parent = desk.run(theo := teammate(), "for_ada", "kept")
    refused = Api(owner()).post("end-users/ada/erase", {"confirmation": "ada"})
    assert parent.run_id in refused.json()["message"]
    assert desk.run(theo, "remember", "", end_user="ada").output == "kept"
