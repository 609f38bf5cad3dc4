"""The API behind a real daphne."""

import http.client
import json
from contextlib import closing

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from dashboard.server.bodylimit import MAX_BODY_BYTES
from tests.support.people import PASSWORD
from tests.support.server import Site, wait_until
from tests.support.shopfloor import SPEC, hire_staff, order

CHAT = {"task": "chat", "input": "Hi"}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("api")) as site:
        server = site.serve(SPEC)
        yield server.api(hire_staff(site))


def start_post(api, **headers):
    connection = http.client.HTTPConnection(api.base_url.host, api.base_url.port, timeout=60)
    connection.putrequest("POST", "/api/v1/runs")
    for name, value in headers.items():
        connection.putheader(name.replace("_", "-"), value)
    connection.endheaders()
    return closing(connection)


def test_a_declared_length_is_refused_before_any_of_the_body_is_sent(api):
    with start_post(api, Content_Length=10**12) as connection:
        response = connection.getresponse()
        assert (response.status, json.load(response)["code"]) == (413, "too_large")


def test_a_chunked_body_is_refused_before_it_ends(api):
    with start_post(api, Transfer_Encoding="chunked") as connection:
        size = MAX_BODY_BYTES + 1
        connection.send(b"%x\r\n%s\r\n" % (size, b"x" * size))
        assert connection.getresponse().status == 413


def test_a_client_that_sends_it_all_still_reads_the_refusal_and_goes_on(api):
    assert api.post("runs", content=b"x" * 4 * MAX_BODY_BYTES).status_code == 413
    assert api.post("runs", json=CHAT).status_code == 202


def test_a_stream_arrives_while_the_run_waits_and_ends_with_it(api):
    run_id = api.post("runs", json={"task": "refund", "input": order(500)}).json()["run_id"]
    statuses = []
    with api.stream("GET", f"runs/{run_id}/events", headers={"Accept": "text/event-stream"}) as sse:
        for line in sse.iter_lines():
            if line.startswith("data:") and (status := json.loads(line[5:])["status"]):
                statuses.append(status)
                if status == "awaiting_approval":
                    api.post(f"runs/{run_id}/cancel")
    assert statuses[-1] == "cancelled"


def test_generated_requests_get_only_documented_answers(api):
    run_id = api.post("runs", json={"task": "refund", "input": order(500)}).json()["run_id"]
    request = wait_until(lambda: api.get(f"runs/{run_id}").json()["approval"])
    real = {"run_id": run_id, "approval_id": request["approval_id"]}
    real |= {"name": "tenant", "app": "shop", "principal": "olivia"}
    api.post("runs", json={**CHAT, "thread": "spare", "end_user": "eve"}).raise_for_status()
    [thread] = api.get("threads").json()["items"]
    real |= {"thread_id": thread["id"], "end_user": "eve"}
    real["role"] = api.post("roles", json={"name": "spare"}).json()["name"]
    for kind, row in {
        "grant": {"action": "run", "principal": "olivia", "tasks": "spare"},
        "key": {"principal": "olivia"},
        "limit": {"period": "day", "max_tokens": 10**9},
        "trigger": {"kind": "webhook", "name": "spare", "task": "chat", "principal": "olivia"},
    }.items():
        real[f"{kind}_id"] = api.post(f"{kind}s", json=row).json()["id"]
    schema = schemathesis.openapi.from_dict(api.get("openapi.json").json())
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]

    def probe(operation, mode):
        @given(operation.as_strategy(generation_mode=mode))
        @settings(
            derandomize=True,
            database=None,
            deadline=None,
            max_examples=8,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        def send(case):
            # Made-up ids would leave everything behind the first lookup untried.
            if mode.is_positive:
                case.path_parameters = {name: real[name] for name in case.path_parameters or ()}
            base_url = str(api.base_url).removesuffix("/api/v1/")
            authorization = {"Authorization": api.headers["Authorization"]}
            case.call_and_validate(base_url, headers=authorization, checks=checks)

        send()

    operations = [found.ok() for found in schema.get_all_operations()]
    assert len(operations) >= 14
    for operation in operations:
        probe(operation, schemathesis.GenerationMode.POSITIVE)
        if operation.query or operation.body:
            probe(operation, schemathesis.GenerationMode.NEGATIVE)
    # Had a probe taken this key's powers away, the rest would have met only refusals.
    assert api.get("audit").status_code == 200


@pytest.mark.postgres
def test_a_database_that_is_down_gives_503_everywhere_and_loses_nothing(tmp_path, postgres):
    with Site(tmp_path, postgres.create_database()) as site:
        site.run("migrate")
        key = hire_staff(site)
        server = site.serve(SPEC)
        api, browser = server.api(key), server.api(key)
        token = browser.get(f"{server.url}/sign-in/").cookies["csrftoken"]
        form = {"username": "olivia", "password": PASSWORD, "csrfmiddlewaretoken": token}
        browser.post(f"{server.url}/sign-in/", data=form)
        run_id = api.post("runs", json=CHAT).json()["run_id"]

        postgres.stop()
        try:
            refused = api.post("runs", json=CHAT)
            assert (refused.status_code, refused.json()["code"]) == (503, "unavailable")
            assert browser.get(f"{server.url}/runs/").status_code == 503
            assert api.get(f"{server.url}/readyz").status_code == 503
            assert api.get(f"{server.url}/healthz").status_code == 200
        finally:
            postgres.start()
        wait_until(lambda: api.get("runs").status_code == 200, "the database")
        assert [run["run_id"] for run in api.get("runs").json()["items"]] == [run_id]
