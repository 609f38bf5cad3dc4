"""What an endpoint receives for a manifest and a call's arguments."""

import email
import json
import logging
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import harnessweaver as hw
from harnessweaver.engine.tools.transports.http import HttpTransport
from harnessweaver.errors import SpecError, ToolError
from harnessweaver.spec.model.manifest import ToolManifest, definition_digest
from tests.support.receivers import http_receiver


@pytest.fixture(scope="module")
def api():
    with pytest.MonkeyPatch.context() as patch, http_receiver() as server:
        patch.delenv("HARNESSWEAVER_TEST_MODE", raising=False)
        yield server


async def send(api, path, arguments, **fields):
    spec = {"transport": "http", "url": api.origin + path, **fields}
    manifest = ToolManifest.model_validate({"metadata": {"name": "pay"}, "spec": spec})
    api.received.clear()
    await HttpTransport(manifest, 20_000).call(arguments, "key-1", hw.Envelope.new())
    (request,) = api.received
    return request


async def test_each_argument_goes_to_its_place(api):
    parameters = {
        "dry_run": "query",
        "trace": {"in": "header", "name": "X-Trace"},
        "theme": "cookie",
        "body_id": {"in": "body", "name": "id"},
    }
    arguments = {
        "id": 7.0,
        "dry_run": True,
        "trace": "t 1",
        "theme": "a;b",
        "body_id": 8,
        "x": None,
    }
    fixed = {"Content-Type": "application/merge-patch+json"}
    request = await send(
        api, "/vendors/{id}?v=2", arguments, method="patch", parameters=parameters, headers=fixed
    )
    assert (request.method, request.path) == ("PATCH", "/vendors/7?v=2&dry_run=true")
    assert request.json == {"id": 8, "x": None}
    assert request.headers["x-trace"] == "t 1"
    assert request.headers["cookie"] == "theme=a%3Bb"
    assert request.headers["content-type"] == "application/merge-patch+json"


@pytest.mark.parametrize("method", ["GET", "DELETE"])
async def test_without_a_body_the_other_arguments_are_the_query(api, method):
    request = await send(api, "/v/{id}", {"id": "a", "q": "b c", "page": None}, method=method)
    assert (request.method, request.path, request.body) == (method, "/v/a?q=b%20c", b"")
    assert "content-type" not in request.headers


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text(st.sampled_from("/.?#&=%@:;\\ \r\n{}é😀2Fa"), min_size=1))
async def test_an_argument_arrives_whole_and_changes_nothing_else(api, text):
    text += "." * 3
    arguments = {"id": text, "term": text, "other": text}
    request = await send(api, "/v/{id}/bills?q={term}", arguments, method="GET")
    url = urlsplit(request.path)
    assert [unquote(segment) for segment in url.path.split("/")] == ["", "v", text, "bills"]
    assert parse_qsl(url.query) == [("q", text), ("other", text)]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"id": ".."}, "can't be empty"),
        ({"id": "."}, "can't be empty"),
        ({"id": ""}, "can't be empty"),
        ({"id": []}, "can't be empty"),
        ({"id": None}, "'id' is missing"),
        ({"trace": "a\r\nX-Admin: 1"}, "one line"),
        ({"account": "theirs"}, "another argument"),
        ({"filter": {"account": "theirs"}}, "another argument"),
        ({"$top": 9}, "another argument"),
        ({"filter": {"$top": 9}}, "another argument"),
    ],
)
async def test_an_argument_that_would_leave_its_place_sends_nothing(api, arguments, said):
    parameters = {"trace": "header", "top": {"in": "query", "name": "$top"}}
    with pytest.raises(ToolError, match=said):
        await send(
            api, "/v/{id}?account=ours", {"id": 1, **arguments}, method="GET", parameters=parameters
        )
    assert not api.received


@pytest.mark.parametrize(
    ("how", "value", "query"),
    [
        ({}, ["a", 2], "f=a&f=2"),
        ({}, {"size": 5, "sort": ["a", "b"]}, "size=5&sort=a&sort=b"),
        ({"explode": False}, ["a", "b"], "f=a,b"),
        ({"explode": False}, {"R": 1, "G": 2}, "f=R,1,G,2"),
        ({"style": "pipeDelimited"}, ["a", "b"], "f=a|b"),
        ({"style": "spaceDelimited"}, ["a", "b"], "f=a b"),
        ({"style": "deepObject"}, {"due": {"lt": 5}, "in": ["a"]}, "f[due][lt]=5&f[in][0]=a"),
        ({"style": "json"}, {"a": [1]}, 'f={"a":[1]}'),
    ],
)
async def test_lists_and_objects_are_spelled_in_openapis_styles(api, how, value, query):
    parameters = {"f": {"in": "query", **how}}
    request = await send(api, "/", {"f": value}, method="GET", parameters=parameters)
    assert unquote(request.path) == f"/?{query}"


async def test_a_body_may_be_a_form_or_one_argument(api):
    arguments = {"to": "Zoë & co", "tags": ["a", "b"], "meta": {"k": False}, "note": None}
    form = await send(api, "/", arguments, body="form")
    assert form.headers["content-type"] == "application/x-www-form-urlencoded"
    plain = [("to", "Zoë & co"), ("tags", "a"), ("tags", "b")]
    assert parse_qsl(form.body.decode()) == [*plain, ("meta[k]", "false")]

    multipart = await send(api, "/", arguments, body="multipart")
    head = f"Content-Type: {multipart.headers['content-type']}\r\n\r\n".encode()
    assert [
        (part.get_param("name", header="content-disposition"), part.get_payload(decode=1).decode())
        for part in email.message_from_bytes(head + multipart.body).get_payload()
    ] == [*plain, ("meta", '{"k":false}')]

    assert (await send(api, "/", {"rows": [1, 2]}, body_arg="rows")).json == [1, 2]
    assert (await send(api, "/", {"note": "é"}, body="text", body_arg="note")).body == "é".encode()


async def test_the_url_stays_out_of_the_log(api, caplog, monkeypatch):
    monkeypatch.setenv("API_KEY", "k&1")
    caplog.set_level(logging.INFO)
    request = await send(api, "/v/{id}", {"id": "private"}, query_env={"key": "API_KEY"})
    assert request.path == "/v/private?key=k%261"
    assert "private" not in caplog.text


def load(folder, **fields):
    spec = {"url": "https://api.example/{id}", **fields}
    (folder / "t.tool.yaml").write_text(json.dumps({"metadata": {"name": "t"}, "spec": spec}))
    (folder / "harness.yaml").write_text("tools: {manifests: [t.tool.yaml]}")
    return hw.load_spec(folder / "harness.yaml")


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"url": "https://{region}.example/"}, "url: an argument may not choose the host"),
        ({"url": "https://api.example{rest}"}, "may not choose the host"),
        ({"method": "FETCH"}, "spec.method"),
        ({"parameters": {"h": {"in": "header", "name": "HOST"}}}, "may not set the header"),
        ({"parameters": {"x-key": "header"}, "headers_env": {"X-Key": "K"}}, "may not set"),
        ({"parameters": {"a b": "header"}}, "can't be the name"),
        ({"parameters": {"other": "path"}}, "has no {other}"),
        ({"method": "GET", "parameters": {"a": "body"}}, "has no body"),
        ({"body": "text"}, "body_arg"),
    ],
)
def test_a_request_that_cannot_be_made_is_refused_at_load(tmp_path, fields, said):
    with pytest.raises(SpecError) as refused:
        load(tmp_path, **fields)
    assert said in str(refused.value)


def test_a_placeholder_that_no_argument_fills_is_a_warning(tmp_path):
    (warning,) = load(tmp_path, input_schema={"properties": {"ids": {}}}).warnings
    assert "no argument for {id}. Did you mean 'ids'?" in str(warning)


@pytest.mark.parametrize(("method", "writes"), [("GET", False), ("POST", False), ("DELETE", True)])
def test_without_a_side_effect_a_method_that_changes_things_counts_as_a_write(
    tmp_path, method, writes
):
    assert load(tmp_path, method=method).manifests["t"].side_effect().writes == writes


def test_a_pin_from_the_first_release_still_holds(tmp_path):
    tool = load(tmp_path, description="Pay.").manifests["t"].tool_spec()
    assert definition_digest(tool) == (
        "sha256:f80faf99cbb480677eccf445cfd7a55e13f29beaf44b9bfcd4ac8136e8073e24"
    )
