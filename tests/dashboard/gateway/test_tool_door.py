"""The door `tools/NAME`, and with it the hold that all doors share, on a real server."""

import httpx2
import pytest

from tests.support.server import wait_until


def test_a_call_is_a_run_and_an_equal_one_is_a_new_call(desk, order):
    first, second = (desk.pay("patient", order, 5) for _ in range(2))
    assert (first.status_code, first.json()["result"]) == (200, {"paid": 5})
    assert not second.json()["earlier"]
    assert desk.payments(order) == 2
    run = desk.until(first.headers["X-HarnessWeaver-Run"], "completed")
    assert run["input"] == {"tool": "pay", "arguments": {"order": order, "usd": 5}}
    assert run["principal"] == "agent"


def test_the_key_may_come_as_x_api_key_and_the_body_may_be_empty(desk):
    response = desk.http.post(
        desk.url("patient", "tools/echo"), headers={"x-api-key": desk.keys["agent"]}
    )
    assert (response.status_code, response.json()["result"]) == (200, "")


def test_headers_name_the_thread_and_the_end_user(desk):
    names = {"X-HarnessWeaver-Thread": "t-1", "X-HarnessWeaver-End-User": "Zoë".encode()}
    response = desk.post("patient", "tools/echo", headers=names)
    run = desk.until(response.json()["run_id"], "completed")
    assert (run["thread"], run["end_user"]) == ("t-1", "Zoë")


def test_policy_and_guards_apply(desk, order):
    denied = desk.pay("patient", order, 10_000)
    assert (denied.status_code, denied.json()["code"]) == (403, "policy_denied")
    assert denied.json()["message"] == "Too much"
    assert desk.post("patient", "tools/pay", {"order": order}).json()["code"] == "schema_invalid"
    assert desk.post("guarded", "tools/echo", {"text": "my lawyer"}).status_code == 403
    assert "ann@example.com" not in desk.post("guarded", "tools/read_mail", who="other").text
    assert desk.payments(order) == 0


def test_a_tools_failure_is_neither_a_success_nor_retried(desk):
    response = desk.post("patient", "tools/broken")
    assert (response.status_code, response.json()["message"]) == (424, "The warehouse is closed.")


def test_an_answer_in_time_simply_gives_the_result(desk, order, meanwhile):
    held = meanwhile(desk.pay, "patient", order)
    desk.answer(order, "edit", edited_args={"order": order, "usd": 300})
    body = held.result().json()
    assert (body["result"], body["earlier"]) == ({"paid": 300}, False)
    assert body["edited_arguments"] == {"order": order, "usd": 300}
    assert desk.pay("brief", order).status_code == 202


def test_a_rejection_gives_its_reason(desk, order, meanwhile):
    held = meanwhile(desk.pay, "patient", order)
    desk.answer(order, "reject", reason="Already refunded")
    response = held.result()
    assert (response.status_code, response.json()["code"]) == (403, "approval_rejected")
    assert "Already refunded" in response.json()["message"]
    assert desk.payments(order) == 0


def test_a_retry_joins_then_collects_and_after_that_is_a_new_call(desk, order):
    first = desk.pay("brief", order)
    waiting = first.json()
    [request] = desk.requests(order)
    assert first.status_code == 202
    assert waiting["approval"]["url"] == f"{desk.server.url}/approvals/{request['approval_id']}/"
    assert all(words in waiting["message"] for words in ("Not done yet", "finance", "again"))
    reordered = desk.post("brief", "tools/pay", {"usd": 500.0, "order": order})
    assert reordered.json()["run_id"] == waiting["run_id"]

    desk.until(desk.answer(order), "completed")
    assert desk.payments(order) == 1
    collected = desk.pay("brief", order).json()
    assert (collected["run_id"], collected["result"]) == (waiting["run_id"], {"paid": 500})
    assert collected["earlier"]
    assert "earlier call" in collected["note"]
    again = desk.pay("brief", order)
    assert again.status_code == 202
    assert again.json()["run_id"] != waiting["run_id"]
    assert desk.payments(order) == 1


def test_a_disconnect_withdraws_nothing(desk, order, meanwhile):
    with pytest.raises(httpx2.ReadTimeout):
        desk.pay("patient", order, timeout=0.5)
    retry = meanwhile(desk.pay, "patient", order)
    desk.answer(order)
    assert retry.result().json()["earlier"]
    assert desk.payments(order) == 1


def test_a_slow_call_whose_client_gave_up_is_joined(desk, order, meanwhile):
    with pytest.raises(httpx2.ReadTimeout):
        desk.post("brief", "tools/gate", {"order": order}, timeout=0.3)
    wait_until(lambda: order in desk.desk.at_gate)
    retry = meanwhile(desk.post, "brief", "tools/gate", {"order": order})
    desk.desk.open_gate()
    assert (retry.result().json()["result"], retry.result().json()["earlier"]) == ("through", True)
    (desk.desk.folder / "open").unlink()


def test_a_call_that_a_client_still_waits_on_is_not_joined(desk, order, meanwhile):
    first = meanwhile(desk.pay, "patient", order)
    desk.until_asked(order)
    second = meanwhile(desk.pay, "patient", order)
    for request in desk.until_asked(order, 2):
        desk.fay.post(f"approvals/{request['approval_id']}", json={"decision": "approve"})
    assert first.result().json()["run_id"] != second.result().json()["run_id"]
    assert desk.payments(order) == 2


def test_calls_join_only_within_one_tenant_principal_task_thread_and_end_user(desk, order):
    callers = [
        ("brief", {}),
        ("guarded", {}),
        ("brief", {"who": "other"}),
        ("brief", {"who": "namesake"}),
        ("brief", {"headers": {"X-HarnessWeaver-Thread": "a"}}),
        ("brief", {"headers": {"X-HarnessWeaver-End-User": "a"}}),
        ("brief", {"headers": {"Idempotency-Key": f"{order}-1"}}),
        ("brief", {"headers": {"Idempotency-Key": f"{order}-2"}}),
        ("brief", {"headers": {"Idempotency-Key": f"{order}-2"}, "who": "namesake"}),
        ("brief", {"headers": {"Idempotency-Key": f"{order}-2"}, "who": "other"}),
    ]
    first, again = (
        [desk.pay(task, order, **options).json()["run_id"] for task, options in callers]
        for _ in range(2)
    )
    assert len(set(first)) == len(callers)
    assert again == first


def test_an_idempotency_key_always_names_the_same_run(desk, order, meanwhile):
    key = {"Idempotency-Key": order}
    racing = [meanwhile(desk.pay, "patient", order, 5, headers=key) for _ in range(4)]
    bodies = [each.result().json() for each in racing]
    bodies.append(desk.pay("patient", order, 5, headers=key).json())
    assert len({body["run_id"] for body in bodies}) == 1
    assert [body["result"] for body in bodies] == [{"paid": 5}] * 5
    assert sum(not body["earlier"] for body in bodies) == 1
    assert desk.pay("patient", order, 6, headers=key).status_code == 409
    assert desk.payments(order) == 1
