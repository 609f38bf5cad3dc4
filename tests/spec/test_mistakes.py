"""A wrong spec names the file, the line, the key and the nearest valid one."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harnessweaver.errors import SpecError, UnknownProvider
from harnessweaver.spec import spec_from_mapping
from tests.support.specfiles import load_files, refusal_of


@pytest.mark.parametrize(
    ("text", "key", "advice"),
    [
        ("guardrail: {}", "guardrail", "'guardrails'"),
        ("apiVersion: v2", "apiVersion", "'harnessweaver/v1'"),
        ("kind: Profile", "kind", "a Harness is needed"),
        ("locks: [policy]", "locks", "only a profile"),
        ("metadata: {nam: a}", "metadata.nam", "'name'"),
        ("tasks: [a]", "tasks", "should be a mapping"),
        ("tasks: {a: {promt: x}}", "tasks.a.promt", "'prompt'"),
        ("tasks: {a: {runner: dirct}}", "tasks.a.runner.use", "'direct'"),
        ("tasks: {a: {runner: {use: direct, max_step: 1}}}", "runner.max_step", "'max_steps'"),
        ("tasks: {a: {runner: {use: session, handler: 'asyncio:Lock.acquire'}}}", "handler", "two"),
        ("tasks: {a: {runner: session}}", "tasks.a.runner.handler", "required"),
        ("tasks: {a: {runner: {use: session, handler: 'no:f'}}}", "handler", "no module 'no'"),
        ("tasks: {a: {output: strng}}", "tasks.a.output", "'string'"),
        ("tasks: {a: {output: 'json:dumps'}}", "tasks.a.output", "type"),
        ("tasks: {a: {input: {type: objet}}}", "tasks.a.input", "not a valid JSON Schema"),
        ("tasks: {a: {prompt: gone@1}}", "tasks.a.prompt", "prompts/gone@1.md does not exist"),
        ("tasks: {a: {tools: [pay], approvals: {tools: [pays]}}}", "tools[0]", "'pay'"),
        ("budgets: {per_run: {deadline: 5 mins}}", "per_run.deadline", "not a duration"),
        ("budgets: {per_run: {max_usd: .nan}}", "per_run.max_usd", "finite"),
        ("guardrails: {inputs: []}", "guardrails.inputs", "'input'"),
        ("guardrails: {input: [{id: p}]}", "guardrails.input[p].use", "required"),
        ("guardrails: {input: [{id: p, use: pii.regx}]}", "input[p].use", "'pii.regex'"),
        ("guardrails: {input: [{id: p, use: pii.regex, mod: x}]}", "input[p].mod", "'mode'"),
        ("guardrails: {input: [{id: p, use: pii.regex, entites: []}]}", "entites", "'entities'"),
        ("guardrails: {input: [{id: p, use: pii.regex, action: stop}]}", "action", "'block'"),
        ("guardrails: {input: [{id: p, use: a.b}, {id: p}]}", "input", "'p' is repeated"),
        ("models: {provider: openai.chat, base_ur: x}", "models.base_ur", "'base_url'"),
        ("models: {provider: openia.chat}", "models.provider", "'openai'"),
        ("models: {provider: scripted, replys: []}", "models.replys", "'replies'"),
        ("models: {provider: scripted, replies: [{txt: a}]}", "replies[0].txt", "'text'"),
        ("models: {provder: scripted}", "models.provder", "'provider'"),
        ("approvals: {timout: 1h}", "approvals.timout", "'timeout'"),
        ("state: {use: direct}", "state.use", "That name is a runner"),
        ("observability: {capture: true}", "observability.capture", "'capture_content'"),
        ("policy: {rules: [{id: r, when: arg.a, effect: deny}]}", "rules[r].when", "'args'"),
        ("policy: {rule: []}", "policy.rule", "'rules'"),
        ("validation: {rules: [{when: outputs.a}]}", "rules[rule#0].when", "'output'"),
        ("routing: {r: {options: [sales], default: sale}}", "routing.r.default", "'sales'"),
        (
            "routing: {r: {cascade: [{use: rules, rules: [{when: txt, choice: a}]}]}}",
            "cascade[rules#0].rules[0].when",
            "'text'",
        ),
        (
            "routing: {r: {cascade: [{use: semantic, utterances: {a: [b]}, encoder: semantic.x}]}}",
            "encoder",
            "no Embedder",
        ),
        ("evals: {onlin: []}", "evals.onlin", "'online'"),
        ("tools: {manifests: [pay.yaml]}", "tools.manifests[0]", "pay.yaml does not exist"),
    ],
)
def test_a_mistake_is_placed_and_explained(tmp_path, text, key, advice):
    place, _, message = refusal_of(tmp_path, f"# An app\n\n{text}").partition(f"{key}: ")
    assert place.startswith("harness.yaml:3: ")
    assert advice in message


def test_one_load_reports_several_mistakes_and_keeps_their_class(tmp_path):
    text = "tasks:\n  a: {prompt: gone@1}\n  b: {output: what}"
    assert [line[:14] for line in refusal_of(tmp_path, text).splitlines()] == [
        "harness.yaml:2",
        "harness.yaml:3",
    ]
    refusal_of(tmp_path, "middleware: [nobody.knows]", kind=UnknownProvider)


def test_a_tool_that_something_else_may_supply_is_only_a_warning(tmp_path):
    (warning,) = load_files(tmp_path, "tasks: {a: {tools: [pay]}}").warnings
    assert (warning.key, warning.message) == ("tasks.a.tools[0]", "'pay' has no manifest.")


WORDS = st.sampled_from(
    [
        "tasks",
        "a",
        "guardrails",
        "input",
        "output",
        "use",
        "id",
        "band",
        "policy",
        "rules",
        "when",
        "effect",
        "models",
        "provider",
        "scripted",
        "pii.regex",
        "budgets",
        "per_run",
        "max_usd",
        "evals",
        "online",
        "graders",
        "routing",
        "cascade",
        "tools",
        "judge",
        "manifests",
        "approvals",
        "notify",
        "runner",
        "metadata",
        "version",
        "prompt",
        "plugins",
        "allow",
        "middleware",
        "context",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.just("") | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)
PLACES = st.sampled_from(
    [
        "metadata",
        "plugins",
        "models",
        "models.prices",
        "middleware",
        "guardrails",
        "guardrails.input",
        "validation.rules",
        "tools",
        "tools.judge",
        "tools.approval_by_risk",
        "policy",
        "policy.rules",
        "approvals",
        "approvals.notify",
        "notifications.run_ended",
        "budgets.per_run",
        "routing.r",
        "routing.r.cascade",
        "context.c",
        "memory",
        "state",
        "observability",
        "evals",
        "evals.online.graders",
        "tasks",
        "tasks.a",
        "tasks.a.input",
        "tasks.a.runner",
        "tasks.a.prompt",
        "tasks.a.tools",
        "extends",
        "kind",
    ]
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(PLACES, VALUES)
def test_any_shape_loads_or_is_refused_without_a_crash(place, value):
    for key in reversed(place.split(".")):
        value = {key: value}
    try:
        described = spec_from_mapping(value).explain()
    except SpecError as error:
        described = error.message
    assert "<spec>" in described


def test_a_bad_item_is_not_reported_again_as_an_empty_list(tmp_path):
    message = refusal_of(tmp_path, "guardrails: {input: [{use: regex.deny, patterns: ['(']}]}")
    (line,) = message.splitlines()
    assert "patterns[0]" in line
