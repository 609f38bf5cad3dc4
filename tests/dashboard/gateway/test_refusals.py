"""Who may use the doors, and what is turned away at them."""

import json

import pytest

from dashboard.gateway.exchange import MAX_BODY_BYTES
from dashboard.gateway.routing import DOORS
from tests.support.routes import GATEWAY

each_door = pytest.mark.parametrize(("path", "body"), GATEWAY.values(), ids=GATEWAY)
LIMIT_OF_PAGES = 2 * 1024 * 1024


def test_the_walk_knows_every_door():
    assert GATEWAY.keys() == DOORS.keys()


@each_door
def test_a_door_takes_only_a_key_with_the_grant(desk, path, body):
    def status(headers, task="brief"):
        return desk.http.post(desk.url(task, path), json=body, headers=headers).status_code

    assert status({}) == status({"Authorization": "Bearer hw_wrong"}) == 401
    assert status({"Authorization": f"Basic {desk.keys['agent']}"}) == 401
    assert status({}, task="missing") == 401
    assert status(desk.headers("reader")) == 403
    assert status(desk.headers(), task="missing") == status(desk.headers(), task="tip") == 404


@each_door
def test_a_foreign_origin_or_host_is_refused(desk, path, body):
    for origin in ("https://evil.example", "null", "http://127.0.0.1:1"):
        response = desk.post("brief", path, body, headers={"Origin": origin})
        assert (response.status_code, "foreign Origin" in response.text) == (403, True)
    assert desk.post("brief", path, body, headers={"Origin": desk.server.url}).status_code != 403
    assert desk.post("brief", path, body, headers={"Host": "evil.example"}).status_code == 400


@each_door
def test_a_body_past_the_limit_is_refused(desk, path, body):
    content = b" " * (MAX_BODY_BYTES + 1)
    for sent in (content, iter([content])):
        response = desk.http.post(desk.url("brief", path), content=sent, headers=desk.headers())
        assert (response.status_code, "16 MB" in response.text) == (413, True)


@pytest.mark.parametrize("door", ["mcp", "tools", "v1"])
def test_a_call_belongs_to_its_keys_tenant_alone(desk, door):
    path, body = GATEWAY[door]
    for who, outsider in (("agent", "namesake"), ("namesake", "fay")):
        run_id = desk.post("brief", path, body, who=who).headers["X-HarnessWeaver-Run"]
        assert desk.server.api(desk.keys[who]).get(f"runs/{run_id}").status_code == 200
        assert desk.server.api(desk.keys[outsider]).get(f"runs/{run_id}").status_code == 404


def test_the_gateways_limit_is_its_own(desk):
    content = b"{}" + b" " * LIMIT_OF_PAGES
    url = desk.url("brief", "tools/echo")
    assert desk.http.post(url, content=content, headers=desk.headers()).status_code == 200
    assert desk.fay.post("runs", content=content).status_code == 413


@pytest.mark.parametrize("path", ["mcp", "tools/echo"])
@pytest.mark.parametrize(
    "content", [b"{", b"\xff\xfe\xfd", b'{"text": NaN}', b'{"text": "\\u0000"}', b"[" * 5_000]
)
def test_bad_json_is_refused(desk, path, content):
    response = desk.http.post(desk.url("brief", path), content=content, headers=desk.headers())
    assert (response.status_code, "invalid_json" in response.text) == (400, True)


def test_wrong_addresses_methods_and_headers_say_what_is_right(desk):
    unknown = desk.post("brief", "tools/steal")
    assert (unknown.status_code, "pay, gate" in unknown.json()["message"]) == (404, True)
    for path in ("", "doors", "tools", "tools/%00", "mcp/more"):
        assert desk.post("brief", path).status_code == 404
    assert desk.post("brief", "tools/echo/").status_code == 200
    assert desk.post("brief", "tools/echo", [1]).status_code == 400
    for path in ("mcp", "tools/echo"):
        response = desk.http.get(desk.url("brief", path), headers=desk.headers())
        assert (response.status_code, response.headers["Allow"]) == (405, "POST")
    for name in ("", "x" * 256, b"\xff"):
        response = desk.post("brief", "tools/echo", headers={"X-HarnessWeaver-End-User": name})
        assert (response.status_code, response.json()["code"]) == (400, "invalid_header")


def test_a_key_that_is_revoked_in_mid_hold_is_refused_and_its_call_stands(desk, order, meanwhile):
    who, key_id = desk.new_key()
    call = {"name": "pay", "arguments": {"order": order, "usd": 600}, "_meta": {"progressToken": 1}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    accepts = {"Accept": "application/json, text/event-stream"}
    plain = meanwhile(desk.pay, "patient", order, who=who)
    streamed = meanwhile(desk.post, "patient", "mcp", message, who=who, headers=accepts)
    asked = desk.until_asked(order, 2)
    desk.fay.post(f"keys/{key_id}/revoke")
    assert (plain.result().status_code, "revoked" in plain.result().text) == (401, True)
    last = json.loads(streamed.result().text.strip().rpartition("data: ")[2])
    assert "revoked" in last["error"]["message"]
    assert desk.post("brief", "tools/echo", who=who).status_code == 401

    for request in asked:
        desk.fay.post(f"approvals/{request['approval_id']}", json={"decision": "approve"})
    assert desk.pay("patient", order).json()["earlier"]


def test_a_result_is_not_given_to_a_key_that_was_revoked_just_before(desk, order, meanwhile):
    who, key_id = desk.new_key()
    held = meanwhile(desk.pay, "patient", order, who=who)
    [request] = desk.until_asked(order)
    desk.fay.post(f"keys/{key_id}/revoke")
    desk.fay.post(f"approvals/{request['approval_id']}", json={"decision": "approve"})
    assert held.result().status_code == 401
