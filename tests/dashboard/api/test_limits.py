import re

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client

from dashboard.api import auth
from dashboard.api.rates import RateLimiter, configured_rate
from dashboard.core.spreadsheets import csv_lines
from dashboard.runs.models import Run
from dashboard.server.bodylimit import MAX_BODY_BYTES, BodyLimit
from tests.support.people import owner, teammate
from tests.support.shopfloor import Api, order


def nested(depth):
    return "[" * depth + "]" * depth


def test_json_that_could_not_be_kept_is_refused_and_deep_json_within_the_limit_is_not(shop):
    api = Api(teammate())
    bad = [nested(100), nested(200_000), "NaN", "-Infinity", "1e999", "9" * 5_000, "{", '"\xff']
    for value in [*bad, '"\\u0000"', '"\\ud83d"', '{"\\u0000": 1}']:
        body = f'{{"task": "delegate", "input": {value}}}'.encode("latin-1")
        refused = api.post("runs", body)
        assert (refused.status_code, refused.json()["code"]) == (422, "validation_failed"), value
    assert not Run.objects.exists()

    for value in (nested(99), '"\\ud83d\\ude00"'):
        run_id = api.post("runs", f'{{"task": "delegate", "input": {value}}}').json()["run_id"]
        assert api.get(f"runs/{run_id}").status_code == 200


def test_a_nul_in_an_address_never_reaches_the_database(shop):
    api = Api(teammate())
    assert api.get("runs/a%00b").status_code == 404
    assert api.get("runs", task="a\x00b").status_code == 422


@pytest.mark.parametrize(
    ("headers", "chunks", "status", "unread"),
    [
        ([(b"content-length", b"%d" % (MAX_BODY_BYTES + 1))], [b"x"], 413, 1),
        ([], [b"x" * MAX_BODY_BYTES, b"x", b"more"], 413, 1),
        ([], [b"x" * (MAX_BODY_BYTES - 1), b"x"], 200, 0),
    ],
    ids=["declared", "chunked", "at the limit"],
)
async def test_a_body_is_refused_as_soon_as_it_passes_the_limit(headers, chunks, status, unread):
    statuses = []

    async def receive():
        return {"type": "http.request", "body": chunks.pop(0), "more_body": bool(chunks)}

    async def send(message):
        statuses.extend([message["status"]] if "status" in message else [])

    async def read_all(scope, receive, send):
        while (message := await receive()).get("more_body"):
            pass
        if message["type"] == "http.request":
            await send({"type": "http.response.start", "status": 200})

    await BodyLimit(read_all)({"type": "http", "headers": headers}, receive, send)
    assert (statuses, len(chunks)) == ([status], unread)


def test_each_key_has_its_own_rate_and_earns_it_back(shop, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(auth, "rate_limiter", RateLimiter(3, lambda: now[0]))
    busy, quiet = Api(teammate()), Api(teammate())
    responses = [busy.get("tasks") for _ in range(4)]
    assert [response.status_code for response in responses] == [200, 200, 200, 429]
    assert responses[-1]["Retry-After"] == "20"
    assert quiet.get("tasks").status_code == 200
    now[0] += 20
    assert [busy.get("tasks").status_code for _ in range(2)] == [200, 429]


def test_the_rate_is_set_by_a_variable(monkeypatch):
    monkeypatch.setenv("HARNESSWEAVER_API_RATE", "90")
    assert configured_rate() == 90
    monkeypatch.setenv("HARNESSWEAVER_API_RATE", "fast")
    with pytest.raises(ImproperlyConfigured, match="HARNESSWEAVER_API_RATE"):
        configured_rate()


def test_a_session_needs_its_csrf_token_and_never_stands_in_for_a_wrong_key(shop):
    browser = owner().client(enforce_csrf_checks=True)
    run = ("/api/v1/runs", {"task": "chat", "input": "Hi"}, "application/json")
    assert Client().get("/api/v1/tasks").status_code == 401
    assert browser.get("/api/v1/tasks", headers={"Authorization": "Bearer no"}).status_code == 401
    assert browser.post(*run).status_code == 403
    token = browser.get("/api/v1/docs").cookies["csrftoken"].value
    assert browser.post(*run, headers={"X-CSRFToken": token}).status_code == 202


def test_the_docs_need_a_login_and_name_no_other_host(shop):
    for path in ("/api/v1/docs", "/api/v1/openapi.json"):
        assert Client().get(path).url.startswith("/sign-in/")
        assert Client().get(path, headers={"Authorization": "Bearer no"}).status_code == 401
    assert "/api/v1/runs" in Api(teammate()).get("openapi.json").json()["paths"]
    sources = re.findall(r'(?:src|href)="(.*?)"', owner().client().get("/api/v1/docs").text)
    assert {source.split("/")[1] for source in sources} == {"static"}


def test_only_the_admin_has_a_looser_content_security_policy(shop):
    browser = owner().client()
    for path in ("/runs/", "/sign-in/", "/api/v1/docs", "/nowhere/"):
        policy = browser.get(path)["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'; script-src 'self'; ")
        assert "unsafe" not in policy
    assert "script-src 'self' 'unsafe-eval';" in browser.get("/admin/")["Content-Security-Policy"]


def test_a_reason_too_long_for_the_audit_trail_is_refused(shop):
    api, waiting = Api(owner()), shop.run(teammate(), "refund", order(500))
    path = f"approvals/{waiting.approval.approval_id}"
    refused = api.post(path, {"decision": "approve", "reason": "x" * 2_001})
    assert refused.json()["details"]["errors"][0]["path"] == ["reason"]
    assert api.post(path, {"decision": "approve", "reason": "x" * 2_000}).status_code == 200


def test_a_mistake_is_named_in_the_caller_s_terms(shop):
    api = Api(teammate())
    errors = api.get("approvals", status="pendng").json()["details"]["errors"]
    assert {tuple(error["path"]) for error in errors} == {("status",)}
    for body in ("", "[]"):
        assert api.post("runs", body).json()["message"] == "Send a JSON object as the body."


def test_a_wrong_route_or_method_is_refused_in_the_usual_shape(shop):
    api = Api(teammate())
    for path in ("run", "runs/", "runs/run_1/nothing"):
        assert api.get(path).json()["code"] == "not_found"
    refused = api.post("tasks")
    assert (refused.status_code, refused["Allow"]) == (405, "GET")
    assert refused.json()["code"] == "method_not_allowed"


def test_probes_answer_to_any_host_name_and_the_rest_says_what_to_set(store):
    by_number = Client(headers={"Host": "192.0.2.7:8000"})
    assert [by_number.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    refused = by_number.get("/sign-in/")
    assert refused.status_code == 400
    assert "HARNESSWEAVER_ALLOWED_HOSTS" in refused.text


def test_readiness_checks_migrations_and_health_does_not(store):
    applied = MigrationRecorder(connection)
    newest = max(each for each in applied.applied_migrations() if each[0] == "runs")
    applied.record_unapplied(*newest)
    try:
        assert Client().get("/readyz").status_code == 503
        assert Client().get("/healthz").status_code == 200
    finally:
        applied.record_applied(*newest)
    assert Client().get("/readyz").status_code == 200


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"])
def test_a_formula_stays_text_and_a_number_a_number(text):
    assert csv_lines([[text, -1, "a;=1"]]) == f'"\'{text}",-1,"a;=1"\r\n'
