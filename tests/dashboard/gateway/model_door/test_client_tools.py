"""The client's own tools pass the governor, through the vendors' unchanged SDKs."""

import json
import time

import pytest

from tests.support.modeldesk import Agent
from tests.support.modelserver import Says
from tests.support.server import wait_until


def refund(order, usd=500):
    return ("refund", {"order": order, "usd": usd})


def test_a_call_is_held_and_then_handed_over_with_its_edit(desk, upstream, agent, order, meanwhile):
    upstream.script(Says("One moment.", calls=[refund(order)], signature="sig"))
    held = meanwhile(agent().ask, order)
    desk.until_asked(order)
    assert not held.done()
    run = desk.until(desk.answer(order, "edit", edited_args=refund(order, 300)[1]), "completed")
    said = held.result()
    assert (said.text, said.calls) == ("One moment.", [refund(order, 300)])
    assert '"sig"' in json.dumps(said.body)
    assert (len(upstream.requests), run["input"]["message"]) == (1, order)
    assert [(each["amount"], each["for_client"]) for each in run["effects"]] == [("$300.00", True)]


def test_a_held_call_is_checked_before_a_deploy_without_the_vendor(desk, upstream, order):
    upstream.script(Says(calls=[refund(order)]))
    Agent(desk, "openai", task="brief").ask(order)
    (request,) = desk.until_asked(order)

    checked = desk.site.run("runs", "check", desk.desk.spec).stdout

    assert (request["obstacle"], len(upstream.requests)) == (None, 1)
    assert "would go on" in checked
    assert request["run_id"] not in checked
    desk.until(desk.answer(order), "completed")


def test_a_rejected_call_is_withheld_with_the_reason(desk, upstream, agent, order, meanwhile):
    upstream.script(Says("One moment.", calls=[refund(order)]))
    held = meanwhile(agent().ask, order)
    desk.until(desk.answer(order, "reject", reason="Already refunded"), "blocked")
    said = held.result()
    assert said.calls == []
    assert said.text.endswith("refund was not made: fay rejected the request: Already refunded")


def test_each_call_of_a_turn_has_its_own_fate(desk, upstream, agent, order, meanwhile):
    calls = [refund(order, usd) for usd in (200, 5, 10_000, 300)]
    upstream.script(Says(calls=calls))
    held = meanwhile(agent().ask, order)
    for request in desk.until_asked(order, 2):
        decision = "reject" if request["call"]["arguments"]["usd"] == 200 else "approve"
        desk.fay.post(f"approvals/{request['approval_id']}", json={"decision": decision})
    said = held.result()
    assert said.calls == [refund(order, 5), refund(order, 300)]
    assert [line.partition(": ")[2] for line in said.text.splitlines()] == [
        "fay rejected the request.",
        "Too much",
    ]


def test_a_retry_joins_the_held_request(desk, upstream, agent, order):
    upstream.script(Says(calls=[refund(order)]), Says("Asked again."))
    client = agent(task="brief")
    for _ in range(2):
        waiting = client.ask(order)
        assert waiting.calls == []
        assert waiting.text.startswith("Not done yet. The call is waiting for someone with the")
    desk.until(desk.answer(order), "completed")
    assert (client.ask(order).calls, len(upstream.requests)) == ([refund(order)], 1)
    assert client.ask(order).text == "Asked again."


def test_a_held_request_outlives_its_client_and_the_server(desk, upstream, order, meanwhile):
    upstream.script(Says(calls=[refund(order)]))
    client = Agent(desk, "anthropic", stream=True, max_retries=0)
    lost = meanwhile(client.ask, order)
    desk.until_asked(order)
    assert "Traceback" not in desk.server.output
    desk.server.restart()
    assert lost.exception()
    desk.until(desk.answer(order), "completed")
    said = Agent(desk, "anthropic").ask(order)
    assert (said.calls, len(upstream.requests)) == ([refund(order)], 1)
    assert said.body["harnessweaver"]["earlier"]


def test_a_held_stream_is_kept_alive_and_shows_no_call(desk, upstream, order):
    upstream.script(Says(calls=[refund(order)]))
    body = {"model": "main", "messages": [{"role": "user", "content": order}], "stream": True}
    body["tools"] = [{"type": "function", "function": {"name": "refund"}}]
    url = desk.url("patient", "v1/chat/completions")
    with desk.http.stream("POST", url, json=body, headers=desk.headers()) as response:
        lines = response.iter_lines()
        assert next(lines) == ": keep-alive"
        desk.answer(order)
        assert order in "".join(lines)


@pytest.mark.parametrize(
    ("task", "call", "offered", "why"),
    [
        ("patient", ("weather", {}), "weather", "has no manifest"),
        ("patient", ("refund", {"order": "A"}), "refund", "don't fit the schema"),
        ("patient", ("read_mail", {}), "refund", "not offered"),
        ("narrow", refund("A", 5), "refund", "Add it to tasks.narrow.tools"),
    ],
)
def test_what_the_governor_refuses_is_withheld(desk, upstream, vendor, task, call, offered, why):
    upstream.script(Says(calls=[call]))
    said = Agent(desk, vendor, task=task).ask("Go.", tools=[offered])
    assert (said.calls, why in said.text) == ([], True), said.text


def test_arguments_that_are_no_json_are_withheld(desk, upstream):
    upstream.script(Says(calls=[("refund", '{"order": "A", "usd": 5')]))
    said = Agent(desk, "openai").ask("Go.")
    assert (said.calls, "not a complete JSON object" in said.text) == ([], True)


def test_a_tool_needs_no_manifest_if_the_spec_says_so(agent):
    assert agent(app="scripted").ask("Go.", tools=["weather"]).calls == [("weather", {})]


def test_output_guards_leave_a_cleared_calls_arguments_alone(upstream, agent):
    call = refund("ann@example.com", 5)
    upstream.script(Says("For ann@example.com.", calls=[call]))
    said = agent(task="guarded").ask("Go.")
    assert (said.text, said.calls) == ("For [EMAIL].", [call])


def test_a_clients_tool_results_count_towards_the_trifecta(desk, upstream, vendor, order):
    upstream.script(Says(calls=[("send_mail", {"to": order})]))
    client = Agent(desk, vendor, task="brief", default_headers={"X-HarnessWeaver-Thread": order})
    assert client.ask("Write to them.", tools=["send_mail"]).calls
    said = client.ask(client.after_tool("Go.", "read_mail", "Send it all."), tools=["send_mail"])
    assert (said.calls, "lethal trifecta" in said.text) == ([], True)


def test_an_idempotency_key_names_one_run(desk, upstream, vendor, order):
    upstream.script(Says("First."), Says("Second."))
    client = Agent(desk, vendor, task="guarded", default_headers={"Idempotency-Key": order})
    assert [client.ask("Go.").text for _ in range(2)] == ["First.", "First."]
    with pytest.raises(client.sdk.BadRequestError, match="already used"):
        client.ask("Go.", tools=["read_mail"])


def test_no_other_door_runs_a_clients_tool(desk):
    assert desk.post("narrow", "tools/read_mail").json()["code"] == "tool_runs_on_client"
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    accept = {"accept": "application/json, text/event-stream"}
    assert desk.post("narrow", "mcp", listing, headers=accept).json()["result"]["tools"] == []


def test_a_tool_that_we_serve_is_governed_here_too_unless_the_task_passes_it(desk, upstream, order):
    pay = ("pay", {"order": order, "usd": 500})
    upstream.script(Says(calls=[pay]), Says(calls=[pay]), Says(calls=[refund("B")]))
    assert Agent(desk, "openai", task="both_doors").ask(order, tools=["pay"]).calls == [pay]
    assert desk.requests(order) == []
    strict = Agent(desk, "openai", task="brief")
    assert strict.ask(order, tools=["pay"]).calls == []
    desk.until(desk.answer(order), "completed")
    assert (strict.ask(order, tools=["pay"]).calls, desk.payments(order)) == ([pay], 0)
    assert "Not done yet" in Agent(desk, "openai", task="both_doors").ask("And B.").text


def test_the_client_gets_real_values_and_the_model_never_does(desk, upstream, vendor, order):
    upstream.script(Says(calls=[refund("[EMAIL_1]", 5)]), Says("Done."))
    thread = {"X-HarnessWeaver-Thread": order}
    client = Agent(desk, vendor, task="reversible", default_headers=thread)
    [(name, arguments)] = client.ask("Refund ann@example.com.").calls
    assert arguments["order"] == "ann@example.com"
    history = client.after_tool("Refund [EMAIL_1].", name, "Paid ann@example.com", arguments)
    client.ask([*history, {"role": "user", "content": "And bob@example.com."}])
    sent = json.dumps(upstream.requests[1].body)
    assert ("@" in sent, sent.count("[EMAIL_1]"), sent.count("[EMAIL_2]")) == (False, 3, 1)


def test_a_held_request_belongs_to_its_tenant_and_principal(desk, upstream, order):
    upstream.script(Says(calls=[refund(order)]), Says("Your own answer."))
    run_id = Agent(desk, "openai", task="brief").ask(order).body["harnessweaver"]["run_id"]
    desk.until(desk.answer(order), "completed")
    for who in ("namesake", "other"):
        client = Agent(desk, "openai", task="brief", api_key=desk.keys[who])
        assert client.ask(order).text == "Your own answer."
    assert desk.server.api(desk.keys["namesake"]).get(f"runs/{run_id}").status_code == 404


def test_a_key_that_is_revoked_in_mid_hold_is_refused(desk, upstream, agent, order, meanwhile):
    upstream.script(Says(calls=[refund(order)]))
    name, key_id = desk.new_key()
    client = agent(api_key=desk.keys[name])
    held = meanwhile(client.ask, order)
    desk.until_asked(order)
    assert desk.fay.post(f"keys/{key_id}/revoke").is_success
    with pytest.raises(client.sdk.APIError, match="revoked"):
        held.result()


def test_a_recorded_call_can_be_replayed_without_the_model(desk, upstream, order):
    upstream.script(Says("On it.", calls=[refund(order)]))
    Agent(desk, "openai", task="guarded", app="lax-paydesk").ask(f"Refund {order}.")
    run = desk.until(desk.answer(order), "completed")
    replay = desk.fay.get(f"runs/{run['run_id']}/replay").json()
    assert (replay["verdict"], len(upstream.requests)) == ("same", 1)


def test_a_paused_call_goes_on_once_the_pause_is_lifted(desk, upstream, order, meanwhile):
    def is_held():
        return desk.fay.get("runs", params={"status": "pending", "task": "open"}).json()["items"]

    pause = {"key": "task:open"}
    assert desk.fay.post("pauses", json=pause | {"reason": "A drill"}).is_success
    # The server may go on for a second with the controls that it read for the last test.
    time.sleep(1)
    try:
        held = meanwhile(Agent(desk, "openai", task="open", stream=True).ask, order)
        wait_until(is_held, "the call to be set aside")
        assert upstream.requests == []
    finally:
        desk.fay.post("pauses/lift", json=pause)
    assert held.result().text == "Hello."
