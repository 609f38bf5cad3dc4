"""What reaches the provider, and what comes back, through the vendors' unchanged SDKs."""

import json
import threading

import pytest

from tests.support.modeldesk import APPS, PATHS, Agent
from tests.support.modelserver import Raw, Says, chunk, events

ANN = "ann@example.com"
IMAGES = {
    "openai": {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
    "responses": {"type": "input_image", "image_url": "data:image/png;base64,AAAA"},
    "anthropic": {"type": "image", "source": {"type": "base64", "data": "AAAA"}},
}


def post(desk, vendor, body, task="patient", **options):
    url = f"{desk.server.url}/gateway/{APPS[vendor]}/{task}/{PATHS[vendor]}"
    return desk.http.post(url, json=body, headers=desk.headers(), **options)


def asking(vendor, content="Hello", **fields):
    said = {
        "input" if vendor == "responses" else "messages": [{"role": "user", "content": content}]
    }
    return {"model": "main", **said, **fields}


def test_it_forwards_with_our_key_and_the_aliass_model(desk, upstream, agent, vendor):
    upstream.script(Says("Hello there.", facts={"shard": {"name": "eu"}}))
    said = agent(default_headers={"anthropic-beta": "new"}).ask("Hi", extra_body={"mood": ["calm"]})
    assert (said.text, said.body["model"]) == ("Hello there.", "loopback")
    assert {11, 7} <= {value for value in said.body["usage"].values() if isinstance(value, int)}
    [sent] = upstream.requests
    assert (sent.path, sent.body["model"]) == (f"/{PATHS[vendor]}", "loopback")
    assert (sent.body["mood"], said.body["shard"]) == (["calm"], {"name": "eu"})
    assert sent.headers["anthropic-beta"] == "new"
    assert "ours" in sent.headers.get("x-api-key", sent.headers.get("authorization"))
    assert desk.keys["agent"] not in json.dumps(sent.headers)


def test_a_body_goes_on_as_it_was_written(desk, upstream, vendor):
    kind = "input_text" if vendor == "responses" else "text"
    parts = [{"type": kind, "text": "A", "hint": {"keep": True}}, {"type": kind, "text": "B"}]
    body = asking(vendor, parts, top_k=3, temperature=0)
    assert post(desk, vendor, body).status_code == 200
    sent = upstream.requests[0].body
    assert {key: sent[key] for key in body} == body | {"model": "loopback"}


def test_every_text_passes_its_guards_and_none_is_stored_raw(desk, upstream, agent, vendor):
    upstream.script(Says(f"Write to {ANN} today.", facts={"echo": f"To {ANN}"}))
    client = agent(task="guarded")
    messages = client.after_tool(f"I am {ANN}", "read_mail", f"From {ANN}", {"of": ANN})
    messages.append({"role": "user", "content": f"Again, {ANN}"})
    system = {"instructions" if vendor == "responses" else "system": f"Serve {ANN}"}
    said = client.ask(messages, extra_body={**system, "notes": [ANN]})
    assert (said.text, said.body["echo"]) == ("Write to [EMAIL] today.", "To [EMAIL]")
    sent = json.dumps(upstream.requests[0].body)
    assert (ANN in sent, sent.count("[EMAIL]")) == (False, 6)
    assert ANN not in json.dumps(said.body)
    run = desk.fay.get("runs", params={"task": "guarded", "limit": 1}).json()["items"][0]
    assert ANN not in desk.fay.get(f"runs/{run['run_id']}").text


def test_reasoning_and_log_probabilities_dont_give_away_what_was_redacted(desk, upstream):
    logprobs = {"content": [{"token": piece} for piece in ("ann@", "example", ".com")]}
    message = {"content": ANN, "reasoning_content": f"It is {ANN}", "mood": "calm"}
    choice = {"message": message, "logprobs": logprobs, "finish_reason": "stop", "rank": 1}
    upstream.script(Raw({"choices": [choice]}))
    [plain], [guarded] = (
        post(desk, "openai", asking("openai"), task).json()["choices"]
        for task in ("patient", "guarded")
    )
    assert (plain["logprobs"], plain["rank"], plain["message"]["mood"]) == (logprobs, 1, "calm")
    assert "ann@" not in json.dumps(guarded)
    assert guarded["message"]["reasoning_content"] == "It is [EMAIL]"


def test_text_is_streamed_while_the_provider_is_still_answering(desk, upstream, vendor):
    upstream.script(Says("and so the day went by. " * 40, go_on=(go_on := threading.Event())))
    url = f"{desk.server.url}/gateway/{APPS[vendor]}/guarded/{PATHS[vendor]}"
    body = asking(vendor, stream=True)
    with desk.http.stream("POST", url, json=body, headers=desk.headers()) as response:
        lines = response.iter_lines()
        assert any("and" in line for line in lines)
        go_on.set()
        assert "error" not in "".join(lines).replace('"error": null', "")


@pytest.mark.parametrize(
    ("task", "said", "fields", "code"),
    [
        ("guarded", "Get my lawyer.", {}, "guard_blocked"),
        ("patient", "Hi", {"model": "dear"}, "model_not_allowed"),
        ("patient", "Hi", {"model": "gold"}, "model_not_allowed"),
    ],
)
def test_a_refusal_is_the_sdks_own_error_and_isnt_retried(
    upstream, agent, task, said, fields, code
):
    client = agent(task=task)
    with pytest.raises(client.sdk.PermissionDeniedError) as raised:
        client.ask(said, **fields)
    assert raised.value.response.request.headers["x-stainless-retry-count"] == "0"
    error = raised.value.response.json()["error"]
    assert (error["type"], error["code"]) == ("permission_error", code)
    assert upstream.requests == []


def test_a_budget_applies_and_a_stream_is_told_of_it(agent):
    client = agent(task="thrifty")
    with pytest.raises(client.sdk.APIError, match="reached its budget"):
        client.ask("Hi")


def test_a_spend_limit_reserves_and_settles(desk, upstream):
    limit = {"period": "month", "max_tokens": 6000}
    assert desk.server.api(desk.keys["namesake"]).post("limits", json=limit).is_success
    client = Agent(desk, "openai", api_key=desk.keys["namesake"])
    # Each call reserves more than half of the limit, so the next fits only once it has settled.
    for _ in range(3):
        client.ask("Hi", tools=())
    assert [sent.body["max_completion_tokens"] for sent in upstream.requests] == [4096] * 3
    with pytest.raises(client.sdk.PermissionDeniedError, match="limit"):
        client.ask("Hi", max_tokens=7000)


@pytest.mark.parametrize(("theirs", "ours"), [(400, 400), (401, 502), (429, 429), (500, 502)])
def test_a_providers_error_keeps_its_code_and_is_retried_by_one_layer(
    desk, upstream, vendor, theirs, ours
):
    error = {"code": "some_code", "param": "top_p", "message": "The key sk-123 is bad."}
    upstream.script(Raw({"error": error}, theirs))
    client = Agent(desk, vendor)
    with pytest.raises(client.sdk.APIStatusError) as raised:
        client.ask("Hi")
    response = raised.value.response
    assert (response.status_code, len(upstream.requests)) == (ours, 1)
    assert (response.json()["error"]["code"], "sk-123" in response.text) == ("some_code", False)


def test_a_stream_that_breaks_off_ends_with_an_error(desk, upstream):
    upstream.script(events(chunk(content="You owe 1")))
    client = Agent(desk, "openai", stream=True)
    with pytest.raises(client.sdk.APIError, match="broke off"):
        client.ask("Hi")


def test_a_cut_off_answer_says_so(desk, upstream):
    upstream.script(Says("You owe 1", cut_off=True))
    assert post(desk, "anthropic", asking("anthropic")).json()["stop_reason"] == "max_tokens"
    assert post(desk, "responses", asking("responses")).json()["status"] == "incomplete"


def test_what_guards_cant_read_passes_only_by_name(desk, upstream, vendor):
    body = asking(vendor, [IMAGES[vendor]])
    refused = post(desk, vendor, body)
    assert (refused.status_code, upstream.requests) == (400, [])
    assert "`allow: [images]`" in refused.json()["error"]["message"]
    assert post(desk, vendor, body, "open").status_code == 200
    assert json.dumps(IMAGES[vendor]) in json.dumps(upstream.requests[0].body)


def test_a_vendors_tool_is_passed_on_but_no_call_that_the_client_would_run(desk, upstream):
    search = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
    shell = {"type": "local_shell_call", "call_id": "c1", "action": {"command": ["true"]}}
    part = {"type": "output_text", "text": "Sunny.", "annotations": [{"type": "url_citation"}]}
    output = [search, shell, {"type": "message", "role": "assistant", "content": [part]}]
    upstream.script(Raw({"output": output, "status": "completed"}))
    body = asking("responses", tools=[{"type": "web_search_preview"}], previous_response_id="r")
    assert "vendor_state, web_search" in post(desk, "responses", body).text
    first, message = post(desk, "responses", body, "open").json()["output"]
    assert (first, message["content"]) == (search, [part])
    assert upstream.requests[0].body["previous_response_id"] == "r"


def test_middleware_may_change_the_messages(upstream, agent):
    agent(task="insistent").ask("Hi", extra_body={"mood": "calm"})
    sent = upstream.requests[0].body
    assert ("Be brief." in json.dumps(sent), sent["mood"]) == (True, "calm")


def test_a_dialect_that_the_provider_doesnt_speak_is_named(desk, upstream):
    for vendor, app, instead in (
        ("anthropic", "paydesk", "v1/chat/completions or v1/responses"),
        ("responses", "claude", "v1/messages"),
    ):
        client = Agent(desk, vendor, app=app)
        with pytest.raises(client.sdk.BadRequestError, match=f"doesn't speak .* Call {instead},"):
            client.ask("Hi")
    assert upstream.requests == []


def test_both_sdks_list_the_models_that_are_allowed(desk, vendor):
    client = Agent(desk, vendor)
    assert [model.id for model in client.client.models.list()] == ["main"]
    assert client.client.models.retrieve("main").id == "main"
    with pytest.raises(client.sdk.NotFoundError):
        client.client.models.retrieve("dear")


def test_bad_requests_are_refused_in_the_dialects_form(desk, upstream, vendor):
    said = "input" if vendor == "responses" else "messages"
    for body in ([], {said: 5}, {said: [{}]}, asking(vendor, 5), asking(vendor, model=[])):
        response = post(desk, vendor, body)
        assert response.status_code == 400, body
        assert response.json()["error"]["type"] == "invalid_request_error"
    assert post(desk, vendor, None, content=b"{").json()["error"]["code"] == "invalid_json"
    client = Agent(desk, vendor, api_key="wrong")
    with pytest.raises(client.sdk.AuthenticationError):
        client.ask("Hi")
    client = Agent(desk, vendor, api_key=desk.keys["reader"])
    with pytest.raises(client.sdk.PermissionDeniedError):
        client.ask("Hi")
    assert upstream.requests == []
