import json
from datetime import timedelta
from pathlib import Path

import pytest

from harnessweaver.errors import SpecError
from harnessweaver.spec import load_spec
from harnessweaver.spec.jsonschemas import KINDS, json_schema
from harnessweaver.support.schemas import Schema
from harnessweaver.support.yamlfiles import parse_yaml
from tests.support.specfiles import load_files, refusal_of, write_files

TOOLS = "tools: {manifests: tools/*.tool.yaml}"
TICKET = "{type: object, properties: {subject: {type: string}}}"
APP = {
    "harness.yaml": f"""\
metadata: {{name: café}}
extends: [règles de la maison.yaml]
{TOOLS}
guardrails: {{input: [pii.regex, {{id: size, max_chars: 9}}]}}
tasks:
  answer: {{version: 1.10, runner: direct, prompt: réponse@1, input: {TICKET}, tools: [pay]}}
""",
    "règles de la maison.yaml": """\
kind: Profile
guardrails: {input: [{id: size, use: size.limit}]}
require_level: L0
bounds: {budgets.per_run.deadline: {max: 5m}}
""",
    "tools/à payer.tool.yaml": """\
metadata: {name: pay, version: 1}
spec:
  description: |
    Pay in €.
    Twice.
  approval: required
  rate_limit: {per_principal: 10/min}
""",
    "prompts/réponse@1.md": "Répondez à {subject}.\n{{Merci}}\n",
}


def tool(body):
    return {"tools/pay.tool.yaml": f"metadata: {{name: pay}}\nspec: {body}"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_from_windows_give_the_same_spec(tmp_path, encoding):
    saved = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in APP.items()}
    spec = load_spec(write_files(tmp_path / "Mes données [2]", saved))
    assert spec.digest == load_spec(write_files(tmp_path / "clean", APP)).digest
    assert spec.prompt("réponse@1").render({"subject": "vous"}) == "Répondez à vous.\n{Merci}\n"
    assert spec.tasks["answer"].version == "1.10"
    assert spec.manifests["pay"].spec.rate_limit.per_principal == (10, timedelta(minutes=1))
    assert spec.origin("tools[pay].approval").line == 6


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("{approval: always}", "{approval: {}}"),
        ("{approval: {required: true, when: true}}", "{approval: {}}"),
        ("{approval: never, egress: a.example}", "{egress: [a.example]}"),
        ("{url: 'https://a.example'}", "{transport: http, url: 'https://a.example'}"),
        (
            "{mcp: {command: srv, args: [-p, 1]}}",
            "{transport: mcp, mcp: {command: [srv, -p, '1']}}",
        ),
        ("{transport: mcp, command: 'srv \"a b\"'}", "{mcp: {command: [srv, a b]}}"),
        ("{transport: mcp, url: 'https://a.example'}", "{mcp: 'https://a.example'}"),
    ],
)
def test_short_forms_mean_the_long_ones(tmp_path, short, long):
    first, second = (load_files(tmp_path, TOOLS, tool(body)).manifests for body in (short, long))
    assert first == second


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{side_efect: read}", "spec.side_efect: unknown key 'side_efect'. Did you mean 'side_e"),
        ("{approval: sometimes}", "spec.approval: this should be a mapping"),
        ("{approval: {when: arg.usd}}", "spec.approval.when: Unknown variable 'arg'"),
        ("{handler: 'json:nope'}", "spec.handler: 'json:nope' can't be imported"),
        ("{handler: 'json:__name__'}", "is not a function"),
        ("{transport: http}", "needs a url"),
        ("{transport: mcp}", "either a command or a url"),
        ("{sandbox: nobody.box}", "no Sandbox named"),
        ("{rate_limit: {per_tenant: often}}", "is not a rate"),
        ("{rate_limit: {per_tenant: 1/0s}}", "is not a rate"),
        ("{input_schema: {type: 3}}", "not a valid JSON Schema"),
        ("{input_schema: {$ref: 'https://a.example/s.json'}}", "must be a local file"),
        ("{input_schema: {$ref: gone.json}}", "gone.json does not exist"),
        ("{input_schema: {items: {$ref: loop.json}}}", "cycle"),
    ],
)
def test_a_wrong_manifest_is_refused_at_load(tmp_path, body, message):
    refused = refusal_of(
        tmp_path, TOOLS, tool(body) | {"loop.json": {"not": {"$ref": "loop.json"}}}
    )
    assert refused.startswith("tools/pay.tool.yaml:2: ")
    assert message in refused


def test_two_manifests_cannot_share_a_name(tmp_path):
    files = tool("{}") | {"tools/z.tool.yaml": "metadata: {name: pay}\nspec: {}"}
    assert "tools/pay.tool.yaml also describes" in refusal_of(tmp_path, TOOLS, files)


def test_a_schema_s_files_are_inlined(tmp_path):
    own = {"$defs": {"id": {"type": "string"}}}
    properties = {"id": {"$ref": "#/$defs/id"}, "default": {"$ref": "money.json#/usd"}}
    files = tool("{input_schema: {$ref: ../schemas/pay.json}}") | {
        "schemas/pay.json": {**own, "properties": properties},
        "schemas/money.json": {"usd": {"$ref": "#/amount"}, "amount": {"type": "number"}},
    }
    assert load_files(tmp_path, TOOLS, files).manifests["pay"].spec.input_schema == {
        **own,
        "properties": {**properties, "default": {"type": "number"}},
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("About {subjct}", "unknown variable {subjct}. Did you mean 'subject'?"),
        ('Reply as {"ok": true}', "a stray brace"),
        ("Open { and never closed", "a stray brace"),
        ("Closed } only", "a stray brace"),
        ("Empty {}", "a stray brace"),
    ],
)
def test_a_prompt_s_braces_are_checked_at_load(tmp_path, line, message):
    spec = f"tasks: {{a: {{prompt: a@1, input: {TICKET}}}}}"
    refused = refusal_of(tmp_path, spec, {"prompts/a@1.md": f"{{input}} {{{{ok}}}}\n{line}\n"})
    assert refused.startswith(f"prompts/a@1.md:2: {message}")


def test_a_prompt_that_cannot_be_filled_names_its_line_and_no_value(tmp_path):
    files = {"prompts/a@2.md": "Old", "prompts/a@10.md": "Dear {name},\nyou owe {usd:.2f}"}
    prompt = load_files(tmp_path, "tasks: {a: {prompt: a}}", files).prompt("a")
    assert prompt.render({"name": "{usd}", "usd": 2}) == "Dear {usd},\nyou owe 2.00"
    for values in ({"name": "CANARY"}, {"name": "x", "usd": "CANARY"}):
        with pytest.raises(SpecError, match=r"a@10\.md:2: \{usd") as caught:
            prompt.render(values)
        assert "CANARY" not in str(caught.value.to_info())


def test_a_prompt_reference_stays_in_the_prompts_folder(tmp_path):
    spec = load_files(tmp_path, "{}", {"notes.md": "Private", "prompts/a.md": ""})
    with pytest.raises(SpecError, match="such as answer@1"):
        spec.prompt("../notes")


@pytest.mark.parametrize("kind", KINDS)
def test_the_published_schemas_are_current(kind):
    published = Path(__file__).parents[2] / "schemas" / f"{kind}.schema.json"
    fix = f"Run: harnessweaver spec schema {kind} > schemas/{kind}.schema.json"
    assert json.loads(published.read_text()) == json_schema(kind), fix


@pytest.mark.parametrize(("kind", "text"), list(zip(KINDS, APP.values(), strict=False)))
def test_the_published_schemas_take_what_loads_and_catch_a_typo(kind, text):
    schema, value = Schema(json_schema(kind)), parse_yaml(text, kind).value
    assert schema.errors(value) == []
    assert [error["path"] for error in schema.errors(value | {"metdata": {}})] == [["metdata"]]


@pytest.mark.parametrize(
    ("handler", "warning"),
    [
        ("json:loads", "doesn't fit input_schema"),
        ("os:getcwd", "unexpected keyword argument 'usd'"),
        (None, "it has no handler"),
    ],
)
def test_a_tool_that_could_never_run_is_warned_of_at_load(tmp_path, handler, warning):
    schema = {"type": "object", "properties": {"usd": {"type": "number"}}}
    manifest = {"metadata": {"name": "pay"}, "spec": {"handler": handler, "input_schema": schema}}
    spec = "tools: {manifests: [pay.yaml]}\ntasks: {a: {tools: [pay]}}"
    (found,) = load_files(tmp_path, spec, {"pay.yaml": manifest}).warnings
    assert "pay.yaml" in str(found)
    assert warning in str(found)


@pytest.mark.parametrize(
    ("reference", "file"),
    [
        ("a", "a@40.0.0.md"),
        ("a.md", "a.md"),
        ("a@3", "a@3.txt"),
        ("a@4", "a@4.10.0.md"),
        ("a@4.2", "a@4.2.1.txt"),
        ("b", "b.md"),
    ],
)
def test_a_reference_takes_its_file_or_else_the_highest_version(tmp_path, reference, file):
    names = "a.md a@3.txt a@3.1.0.md a@4.2.1.txt a@4.10.0.md a@4.10.0-rc.1.md a@40.0.0.md b.md"
    files = {f"texts/{name}": name for name in names.split()}
    assert load_files(tmp_path, "prompts: {dir: texts}", files).prompt(reference).text == file
