import csv
import io
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync

from dashboard.audit.models import Entry
from dashboard.runs import export, reading
from dashboard.runs.models import Run
from dashboard.store.queue import RESTORED
from harnessweaver import RunResult
from harnessweaver.engine import Runtime
from harnessweaver.errors import StoreUnavailable
from harnessweaver.spec import spec_from_mapping
from tests.support import stored
from tests.support.people import make_person, outsider, owner, teammate
from tests.support.shopfloor import Api, order

REFUND = {"task": "refund", "input": order()}


def audited(action):
    return list(Entry.objects.filter(action=action).values_list("actor", "target"))


def test_a_started_run_is_accepted_and_then_has_the_fields_of_a_result(shop):
    api = Api(teammate())
    accepted = api.post("runs", REFUND)
    run_id = accepted.json()["run_id"]
    assert (accepted.status_code, accepted.json()["status"]) == (202, "pending")
    assert accepted["Location"] == f"/api/v1/runs/{run_id}"

    result = shop.advance(run_id)
    body = api.get(f"runs/{run_id}").json()
    assert RunResult(**{name: body[name] for name in result.model_dump()}).trace
    assert (body["status"], body["output"]) == ("completed", result.output)
    assert (body["principal"], body["cost_usd"]) == ("theo", 0.0042)
    assert api.get(f"runs/{run_id}", trace=False).json()["trace"] == []


def test_input_that_does_not_fit_gets_field_errors_and_creates_no_run(shop):
    wrong = {"order_id": "secret-value", "items": [{"sku": "mug", "quantity": 0}]}
    refused = Api(teammate()).post("runs", {"task": "refund", "input": wrong})
    assert refused.status_code == 422
    paths = [error["path"] for error in refused.json()["details"]["errors"]]
    assert paths == [["order_id"], ["usd"], ["items", 0, "quantity"]]
    assert b"secret-value" not in refused.content
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("body", "status"),
    [({"task": "nothing"}, 404), ({"task": "chat", "inptu": "x"}, 422), ("[]", 422), ("", 422)],
)
def test_a_wrong_body_is_refused(shop, body, status):
    assert Api(teammate()).post("runs", body).status_code == status
    assert not Run.objects.exists()


def test_only_granted_tasks_are_listed_and_started(shop):
    api = Api(make_person("cleo", allow=["run:chat"]))
    listed = api.get("tasks").json()
    assert [(task["app"], task["name"]) for task in listed["items"]] == [("shop", "chat")]
    assert api.post("runs", REFUND).status_code == 403


def test_an_ambiguous_task_needs_its_app(shop, store, serve_apps):
    spec = {"metadata": {"name": "kiosk"}, "models": {"provider": "scripted", "replies": ["Hi"]}}
    kiosk = Runtime(spec_from_mapping({**spec, "tasks": {"chat": {}}}), store=store)
    serve_apps([shop.runtime, kiosk])
    api = Api(teammate())
    refused = api.post("runs", {"task": "chat", "input": "Hi"})
    assert refused.json()["details"]["errors"][0]["path"] == ["app"]
    api.post("runs", {"task": "chat", "input": "Hi", "app": "kiosk"})
    assert Run.objects.get().app == "kiosk"


def test_an_idempotency_key_gives_one_run_and_only_to_its_own_principal(shop):
    key = {"Idempotency-Key": "ticket-7"}
    other_input = {"task": "refund", "input": order(60)}
    olivia, theo = Api(owner()), Api(teammate())
    run_id = olivia.post("runs", REFUND, key).json()["run_id"]
    shop.advance(run_id)

    assert olivia.post("runs", REFUND, key).json() == {"run_id": run_id, "status": "completed"}
    assert olivia.post("runs", other_input, key).status_code == 409
    his = theo.post("runs", other_input, key)
    assert his.status_code == 202
    assert his.json()["run_id"] != run_id


def test_a_run_that_one_may_not_see_is_absent_on_every_route(shop):
    run_id = shop.run(owner(), "refund", order(500)).run_id
    for api in (Api(teammate()), Api(outsider())):
        assert api.get("runs").json() == {"items": [], "next": None}
        for path in ("", "/events", "/export"):
            assert api.get(f"runs/{run_id}{path}").status_code == 404
        for action in ("cancel", "retry", "release", "close"):
            assert api.post(f"runs/{run_id}/{action}", {"note": "x"}).status_code == 404


def test_cancelling_withdraws_requests_and_is_for_the_starter_or_a_manager(shop):
    theo = teammate()
    cancel = f"runs/{shop.run(theo, 'refund', order(500)).run_id}/cancel"
    assert Api(make_person("vera", allow=["view"])).post(cancel).status_code == 403

    cancelled = Api(theo).post(cancel).json()
    assert (cancelled["status"], cancelled["approvals"]) == ("cancelled", [])
    assert Api(owner()).post(cancel).status_code == 200
    assert audited("run.cancelled") == [("theo", cancelled["run_id"])]
    assert Api(theo).post(f"runs/{shop.run(theo, 'chat', 'Hi').run_id}/cancel").status_code == 409


def test_a_listed_run_that_waits_names_its_request_though_that_was_just_closed(shop, monkeypatch):
    theo = teammate()
    waiting, prefetch = shop.run(theo, "refund", order(500)), reading.prefetch_related_objects

    def cancel_first(*arguments):
        Api(theo).post(f"runs/{waiting.run_id}/cancel")
        prefetch(*arguments)

    monkeypatch.setattr(reading, "prefetch_related_objects", cancel_first)
    [listed] = Api(theo).get("runs").json()["items"]
    assert listed["status"] == "awaiting_approval"
    assert listed["approval"]["approval_id"] == waiting.approval.approval_id


def test_a_cancel_and_its_audit_row_are_saved_together_or_not_at_all(shop, monkeypatch):
    def out_of_order(*args, **kwargs):
        raise StoreUnavailable("The database is unavailable.")

    api, run_id = Api(owner()), shop.run(teammate(), "refund", order(500)).run_id
    with monkeypatch.context() as patched:
        patched.setattr("dashboard.audit.trail._append", out_of_order)
        assert api.post(f"runs/{run_id}/cancel").status_code == 503
    assert api.get(f"runs/{run_id}").json()["status"] == "awaiting_approval"

    monkeypatch.setattr("dashboard.runs.services.cancel_run", out_of_order)
    assert api.post(f"runs/{run_id}/cancel").status_code == 503
    assert audited("run.cancelled") == [("olivia", run_id)]
    assert shop.advance(run_id).status == "cancelled"


def test_a_failed_run_is_retried_once_and_pays_nothing_twice(shop):
    theo = teammate()
    api = Api(theo)
    run_id = shop.run(theo, "refund", order(message="outage")).run_id
    assert api.get(f"runs/{run_id}").json()["actions"] == ["retry"]

    assert api.post(f"runs/{run_id}/retry").json()["status"] == "pending"
    assert api.post(f"runs/{run_id}/retry").status_code == 409
    result = shop.advance(run_id)
    assert result.ok
    assert [event.code for event in result.trace].count("side_effect") == 1
    assert audited("run.retried") == [("theo", run_id)]


def test_an_escalation_is_closed_once_with_a_note_by_someone_who_may(shop):
    theo, api = teammate(), Api(owner())
    run_id = shop.run(theo, "chat", "My lawyer will call").run_id
    close = f"runs/{run_id}/close"
    assert Api(theo).post(close, {"note": "Mine"}).status_code == 403
    assert api.post(close, {"note": "  "}).status_code == 422
    assert len(api.get("runs", escalation="open").json()["items"]) == 1

    closing = api.post(close, {"note": "Called back."}).json()["closing"]
    assert (closing["by"], closing["note"]) == ("olivia", "Called back.")
    again = api.post(close, {"note": "Me too"})
    assert (again.status_code, again.json()["message"][:12]) == (409, "Olivia Owner")
    assert api.get("runs", escalation="open").json()["items"] == []
    assert audited("escalation.closed") == [("olivia", run_id)]


def test_a_restored_run_is_released_by_a_manager_and_a_paused_one_is_not(shop):
    theo, api = teammate(), Api(owner())
    restored, paused = (shop.start(theo, "chat", "Hi") for _ in range(2))
    Run.objects.filter(pk=restored).update(hold=RESTORED, queued_at=None)
    Run.objects.filter(pk=paused).update(hold="task:chat", queued_at=None)
    assert shop.advance(restored) is None
    assert "after a restore" in api.get(f"runs/{restored}").json()["summary"]
    assert "paused the task “chat”" in api.get(f"runs/{paused}").json()["summary"]

    assert Api(theo).post(f"runs/{restored}/release").status_code == 403
    assert api.post(f"runs/{paused}/release").status_code == 409
    assert api.post(f"runs/{restored}/release").json()["hold"] is None
    assert shop.advance(restored).ok
    assert audited("run.released") == [("olivia", restored)]


def test_a_run_says_which_app_it_waits_for(shop, serve_apps):
    run_id = shop.start(owner(), "chat", "Hi")
    serve_apps([])
    assert "waits for app “shop”" in Api(owner()).get(f"runs/{run_id}").json()["summary"]


@pytest.fixture
def history(store):
    """Seven runs, a minute apart but for a tie, with ids that don't follow their times."""
    for number, minutes in enumerate([3, 0, 2, 2, 2, 1, 4]):
        run = stored.a_run(
            f"run_{number}abc",
            at=stored.NOW + timedelta(minutes=minutes),
            task="refund" if number % 2 else "chat",
            principal="=cmd()" if number == 6 else "ana",
        )
        async_to_sync(stored.create)(store, run, "running")
    Run.objects.filter(pk="run_5abc").update(status="blocked", cause="policy_denied")
    return Api(owner())


def numbers(page):
    return [int(item["run_id"][4]) for item in page["items"]]


def test_paging_visits_every_run_once_even_across_a_tie(history):
    seen, page = [], history.get("runs", limit=3).json()
    while page["next"]:
        seen += numbers(page)
        page = history.get("runs", limit=3, cursor=page["next"]).json()
    assert seen + numbers(page) == [6, 0, 4, 3, 2, 5, 1]


def test_filters_combine_and_wrong_ones_are_named(history):
    for wanted, expected in [
        ({"status": "blocked"}, [5]),
        ({"cause": "policy_denied"}, [5]),
        ({"task": "chat", "principal": "ana"}, [0, 4, 2]),
        ({"q": "run_3"}, [3]),
        ({"q": " 3ab "}, [3]),
        ({"since": "2026-01-05T10:01+01:00", "until": "2026-01-05T09:02"}, [5]),
        ({"within": "1h"}, []),
    ]:
        assert numbers(history.get("runs", **wanted).json()) == expected, wanted
    for name, text in [("status", "lost"), ("cursor", "x"), ("since", "0001-01-01T00:00+05:00")]:
        refused = history.get("runs", **{name: text}).json()
        assert refused["details"]["errors"][0]["path"] == [name]


def test_a_grant_with_a_pattern_lists_its_tasks_and_ones_own_runs(history):
    for name, expected in (("vera", [3, 5, 1]), ("ana", [0, 4, 3, 2, 5, 1])):
        api = Api(make_person(name, allow=["view:ref*"]))
        assert numbers(api.get("runs").json()) == expected


def exported(api, **wanted):
    text = b"".join(api.get("runs/export.csv", **wanted)).decode()
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
def test_the_export_follows_the_filters_keeps_text_as_text_and_says_where_it_stops(
    history, monkeypatch
):
    monkeypatch.setattr(export, "_ROWS_AT_ONCE", 2)
    rows = exported(history, task="chat")
    assert [row["run_id"][4] for row in rows] == ["6", "0", "4", "2"]
    assert rows[0]["principal"] == "'=cmd()"

    monkeypatch.setattr(export, "MAX_EXPORTED_RUNS", 4)
    assert exported(history)[4]["run_id"].startswith("Cut off at 4 runs")
