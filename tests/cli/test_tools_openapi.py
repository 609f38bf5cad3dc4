"""`tools import --openapi`, from the document to what the API receives."""

import json
from pathlib import Path
from urllib.parse import unquote

import pytest
import yaml

import harnessweaver as hw
from harnessweaver.support.schemas import Schema
from tests.support.commands import run_cli
from tests.support.receivers import Answer, http_receiver

BILLING = (Path(__file__).parents[1] / "support" / "billing.openapi.yaml").read_text("utf-8")
TEXT = {"type": "string"}


@pytest.fixture(autouse=True)
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HARNESSWEAVER_TEST_MODE", raising=False)
    Path("harness.yaml").write_text('tools: {manifests: ["tools/*"]}')


def import_api(document, *flags):
    text = document if isinstance(document, str) else json.dumps(document)
    Path("api.yaml").write_text(text, "utf-8")
    return run_cli("tools", "import", "--openapi", "api.yaml", *flags)


def tools():
    return {name: each.spec for name, each in hw.load_spec("harness.yaml").manifests.items()}


def api(paths, **schemas):
    servers = [{"url": "https://api.example"}]
    return {
        "openapi": "3.1.0",
        "servers": servers,
        "paths": paths,
        "components": {"schemas": schemas},
    }


def posting(schema, name="op", media="application/json"):
    return {"post": {"operationId": name, "requestBody": {"content": {media: {"schema": schema}}}}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def fits(tool, **arguments):
    return not Schema(tool.input_schema).errors(arguments)


async def test_an_imported_api_is_gated_and_called(monkeypatch):
    monkeypatch.setenv("BILLING_TOKEN", "Bearer abc")
    calls = {
        "getVendor": {"id": "a/b?c", "fields": ["name", "iban"], "filter_since": "2026-02-01"},
        "notes_add": {"text": "Paid & filed", "tags": ["q1"]},
        "replaceNotes": {"body": ["none"]},
        "payVendor": {"id": "v7", "body_id": 12, "usd": 500, "urgent": None, "X-Trace": "t1"},
    }
    replies = [{"tool_calls": [{"name": name, "arguments": calls[name]}]} for name in calls]
    spec = {
        "models": {"provider": "scripted", "replies": [*replies, "Paid."]},
        "tools": {"manifests": ["tools/*"]},
        "tasks": {"pay": {"tools": list(calls)}},
    }
    Path("harness.yaml").write_text(json.dumps(spec))
    with http_receiver(Answer(body=b'{"ok": true}')) as billing:
        document = BILLING.replace("8000", str(billing.port))
        done = import_api(document, "--header-env", "Authorization=BILLING_TOKEN")
        assert done.exit_code == 0, done.output
        with Path("tools/payVendor.tool.yaml").open("a") as manifest:
            manifest.write('  approval: {when: "args.usd > 100"}\n')
        assert run_cli("tools", "pin", "--check").exit_code == 0

        async with hw.load("harness.yaml") as harness:
            waiting = await harness.run("pay", "Pay the invoice.")
            assert (waiting.status, len(billing.received)) == ("awaiting_approval", 3)
            request = waiting.approval.approval_id
            result = await harness.approve(waiting.run_id, request, approver="dana")
    assert result.output == "Paid."

    get, note, notes, pay = billing.received
    query = "fields=name%2Ciban&filter%5Bsince%5D=2026-02-01"
    assert (get.method, get.path) == ("GET", f"/v1/vendors/a%2Fb%3Fc?{query}")
    assert get.headers["accept"] == "application/json"
    assert unquote(note.body.decode()) == "text=Paid+&+filed&tags[0]=q1"
    assert (notes.method, notes.json) == ("PUT", ["none"])
    assert notes.headers["content-type"] == "application/vnd.notes+json"
    assert (pay.path, pay.json) == (
        "/v1/vendors/v7/payments",
        {"id": 12, "usd": 500, "urgent": None},
    )
    assert (pay.headers["x-trace"], pay.headers["authorization"]) == ("t1", "Bearer abc")
    assert pay.headers["idempotency-key"]


def test_a_get_reads_the_rest_write_and_the_report_says_what_is_missing():
    done = import_api(BILLING)
    assert done.exit_code == 0
    assert "skipped   uploadScan\n          Its body is image/png" in done.stdout
    assert done.stdout.count("--header-env Authorization=VARIABLE") == 1
    assert {name: (tool.side_effect, tool.risk) for name, tool in tools().items()} == {
        "getVendor": ("read", "low"),
        **dict.fromkeys(
            ["delete_vendors_id", "payVendor", "notes_add", "replaceNotes"],
            ("write_external", "high"),
        ),
    }
    assert tools()["getVendor"].description == "Look up a vendor.\n\nZoë's team keeps these, in £."
    assert tools()["getVendor"].egress == ("127.0.0.1",)


def test_the_schema_means_what_the_documents_does():
    import_api(BILLING, "--only", "payVendor")
    (pay,) = tools().values()
    assert pay.input_schema["required"] == ["id", "usd"]
    for right in ({"urgent": "no"}, {"split": None}, {"split": {"parts": [{"parts": []}]}}):
        assert fits(pay, id="v", usd=1, **right)
    for wrong in (
        {"usd": 0},
        {"usd": 9001},
        {"usd": None},
        {"body_id": "12"},
        {"created": "today"},
        {"Idempotency-Key": "mine"},
        {"split": {"parts": [{"parts": [{"share": "half"}]}]}},
    ):
        assert not fits(pay, **{"id": "v", "usd": 1, **wrong}), wrong


def test_a_choice_of_shapes_is_one_argument_even_where_children_extend_their_parent():
    pet = {"oneOf": [ref("Cat"), ref("Dog")], "discriminator": {}, "required": ["kind"]}
    cat, dog = ({"allOf": [ref("Pet"), {"properties": {key: TEXT}}]} for key in ("purr", "bark"))
    assert import_api(api({"/": posting(ref("Pet"))}, Pet=pet, Cat=cat, Dog=dog)).exit_code == 0
    tool = tools()["op"]
    assert tool.body_arg == "body"
    assert fits(tool, body={"kind": "cat", "purr": "loud"})
    assert not fits(tool, body={"purr": "loud"})


def test_odd_operation_ids_give_safe_names_that_do_not_depend_on_what_else_is_imported():
    ids = ["list", "list", "List", "../up", "获取", 404, "x" * 80, "x" * 81]
    paths = {f"/p{number}": {"get": {"operationId": each}} for number, each in enumerate(ids)}
    assert import_api(api(paths), "--prefix", "a_").exit_code == 0
    names = set(tools())
    assert len({name.lower() for name in names}) == len(ids)
    assert {"a____up", "a_get_p4", "a_404"} < names
    assert max(map(len, names)) == 64
    again = import_api(api(paths), "--prefix", "a_", "--only", "GET /p1,../up", "--json")
    assert [tool["status"] for tool in json.loads(again.stdout)["tools"]] == ["unchanged"] * 2


def test_a_document_may_span_files():
    Path("parts").mkdir()
    Path("parts/op.yaml").write_text(json.dumps(posting({"$ref": "my%20node.yaml"})["post"]))
    node = "properties: {next: {$ref: '#'}, id: {$ref: '../api.yaml#/components/schemas/Id'}}"
    Path("parts/my node.yaml").write_text(node)
    assert import_api(api({"/": {"post": {"$ref": "parts/op.yaml"}}}, Id=TEXT)).exit_code == 0
    assert fits(tools()["op"], next={"next": {"id": "a"}})
    assert not fits(tools()["op"], next={"next": {"id": 1}})


@pytest.mark.parametrize(
    ("item", "said"),
    [
        (posting(ref("Gone")), "#/components/schemas/Gone leads nowhere"),
        (posting({"$ref": "https://api.example/a.json"}), "is a URL"),
        (posting({"$ref": "../outside.yaml"}), "leads out of"),
        (posting({"properties": {"a": {"type": "text"}}}), "not a valid JSON Schema"),
        ({"post": {"operationId": "op", "parameters": [{"in": "query"}]}}, "parameter.name"),
        ({"post": {"operationId": "op", "parameters": [ref("Loop")]}}, "back to itself"),
    ],
)
def test_a_broken_operation_fails_alone(item, said):
    document = api({"/bad": item, "/good": posting({}, "good")}, Loop=ref("Loop"))
    refused = import_api(document, "--only", "good", "--only", "op")
    assert (refused.exit_code, tools()) == (2, {})
    done = import_api(document)
    assert (done.exit_code, list(tools())) == (1, ["good"])
    for output in (refused.stderr, done.stdout):
        assert "POST /bad: " in output
        assert said in output


@pytest.mark.parametrize(
    ("document", "flags", "said"),
    [
        ("swagger: '2.0'", [], "Swagger 2"),
        ("<html>", [], "not an OpenAPI document"),
        ('{"openapi": "3.0.0",\n?}', [], "api.yaml:2: this is not valid JSON"),
        ("openapi: 3.0.0\npaths: [", [], "api.yaml:2: this is not valid YAML"),
        ('{"a":' * 5000 + "1" + "}" * 5000, [], "nested more than"),
        ("openapi: 3.0.0\npaths: [a]", [], "paths: this should be a mapping"),
        ("openapi: 3.0.0\nservers: [{url: /v3}]\npaths: {/a: {get: {}}}", [], "--base-url"),
        (BILLING, ["--base-url", "api.example"], "--base-url takes"),
        (BILLING, ["--only", "payVendors"], "Did you mean 'payVendor'?"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_document_that_cannot_be_imported_writes_nothing(document, flags, said):
    done = import_api(document, *flags)
    assert (done.exit_code, tools()) == (2, {})
    assert said in done.stderr


def test_importing_again_notices_a_changed_request_and_keeps_what_the_owner_chose():
    def find(method, place):
        parameters = [{"name": "q", "in": place}]
        return api(
            {"/a": {method: {"operationId": "op", "summary": "A", "parameters": parameters}}}
        )

    import_api(find("get", "query"), "--base-url", "https://test.example", "--header-env", "K=KEY")
    assert import_api(find("get", "query")).exit_code == 0
    assert import_api(find("post", "header")).exit_code == 1
    assert tools()["op"].method == "GET"

    assert import_api(find("post", "header"), "--update").exit_code == 0
    tool = tools()["op"]
    assert (tool.method, tool.parameters["q"].place, tool.body) == ("POST", "header", "none")
    assert (tool.url, tool.headers_env) == ("https://test.example/a", {"K": "KEY"})
    assert tool.side_effect == "write_external"


def test_schemas_that_all_lead_to_each_other_are_cut_to_size():
    schemas = {
        f"S{n}": {
            "type": "object",
            "properties": {f"p{m}": ref(f"S{(n * 7 + m) % 500}") for m in range(9)},
        }
        for n in range(500)
    }
    done = import_api(api({"/": posting(ref("S0"))}, **schemas))
    assert "too large to copy whole" in done.stdout
    tool = tools()["op"]
    assert len(json.dumps(tool.input_schema)) < 45_000
    assert not fits(tool, p1={"p2": "text"})


@pytest.mark.slow
def test_five_megabytes_of_yaml_with_a_thousand_operations():
    shared = {"200": {"content": {"application/json": {"example": list(range(200))}}}}
    paths = {
        f"/things{n}": {
            "get": {"operationId": f"op{n}", "responses": shared, "x-doc": "a b " * 1300}
        }
        for n in range(1000)
    }
    document = yaml.dump(api(paths), Dumper=yaml.CSafeDumper)
    assert len(document) > 5_000_000
    assert import_api(document).exit_code == 0
    assert len(list(Path("tools").iterdir())) == 1000
