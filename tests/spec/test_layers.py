from datetime import timedelta

import pytest

from harnessweaver import Budget
from harnessweaver.errors import BoundViolation, LevelTooLow, LockViolation, SpecError
from harnessweaver.spec import load_spec, spec_from_mapping
from tests.support.specfiles import load_files, refusal_of, write_files


def guards(spec, stage="input"):
    return [(guard.id, guard.band) for guard in getattr(spec.guardrails, stage)]


def versioned(version):
    return (
        f"metadata: {{name: house, version: {version}}}\napprovals: {{approver_role: v{version}}}"
    )


@pytest.mark.parametrize(
    ("name", "ids", "deadline"),
    [
        ("extraction", ["extraction-pii", "extraction-secrets"], 60),
        ("rag", ["rag-pii", "rag-injection", "rag-context-injection", "rag-secrets"], 30),
        ("agent", ["agent-injection", "agent-tool-secrets", "agent-secrets"], 120),
        ("workflow", ["workflow-secrets"], 300),
        ("chat", ["chat-pii", "chat-secrets", "chat-stream-secrets"], 60),
    ],
)
def test_built_in_profiles(name, ids, deadline):
    spec = spec_from_mapping({"extends": [f"profile://{name}"]})
    assert [guard.id for _, stage in spec.guardrails for guard in stage] == ids
    assert spec.run_budget(None).deadline == timedelta(seconds=deadline)
    assert spec.name == "app"


def test_layers_apply_in_their_own_order_and_remember_their_lines(tmp_path):
    spec = load_files(
        tmp_path,
        """
        extends: [house.yaml, "profile://agent"]
        guardrails:
          input:
            - pii.regex
            - {id: agent-injection, threshold: 0.9}
        tasks:
          answer: {guardrails: {input: [secrets.scan]}}
        """,
        {
            "house.yaml": """
                budgets: {per_run: {deadline: 9s, max_usd: 2}}
                guardrails: {input: [{id: size, use: size.limit, max_chars: 9}]}
                """,
            "harness.prod.yaml": "# Live\nbudgets: {per_run: {max_usd: 1, max_tool_calls: null}}",
        },
        env="prod",
    )
    assert guards(spec) == [
        ("agent-injection", "platform"),
        ("size", "baseline"),
        ("pii.regex#2", "app"),
    ]
    assert guards(spec.tasks["answer"]) == [("secrets.scan#0", "task")]
    assert spec.run_budget("answer") == Budget(max_usd=1, deadline=9)
    origins = {
        "guardrails.input[agent-injection].threshold": "harness.yaml:5",
        "guardrails.input[pii.regex#2]": "harness.yaml:4",
        "guardrails.input[size]": "house.yaml:2",
        "budgets.per_run.max_usd": "harness.prod.yaml:2",
    }
    assert {path: str(spec.origin(path)).rpartition("/")[2] for path in origins} == origins
    assert spec.origin("approvals.timeout") is None


@pytest.mark.parametrize(
    "later",
    ["guardrails:", "guardrails: null", "guardrails: {input: []}", "guardrails: {input: ~}"],
)
def test_an_item_is_never_removed(tmp_path, later):
    spec = load_files(tmp_path, f"extends: profile://agent\n{later}")
    assert guards(spec) == [("agent-injection", "platform")]


def test_plain_lists_are_replaced_and_null_unsets(tmp_path):
    spec = load_files(
        tmp_path,
        "validation: {max_repairs: 3}\ntasks: {a: {tools: [x, y], output: {type: object}}}",
        {
            "harness.dev.yaml": """
                approvals: {timeout: null}
                validation: {max_repairs: null}
                tasks: {a: {tools: [z], output: {const: null}}}
                """
        },
        env="dev",
    )
    assert (spec.tasks["a"].tools, spec.tasks["a"].output) == (("z",), {"const": None})
    assert (spec.approvals.timeout, spec.validation.max_repairs) == (None, 1)


@pytest.mark.parametrize(
    ("first", "overlay", "settings"),
    [
        ("openai.chat, api_key_env: K", "scripted, replies: [hi]", {"replies": ["hi"]}),
        ("openai.chat, api_key_env: K, timeout: 9", "anthropic.messages", {"timeout": 9}),
        ("openai.chat, api_key_env: A", "anthropic.messages, api_key_env: K", {"api_key_env": "K"}),
        ("scripted, replies: [hi], api_key_env: K", "openai.chat", {"api_key_env": "K"}),
    ],
)
def test_an_overlay_can_switch_the_provider(tmp_path, first, overlay, settings):
    files = {"harness.x.yaml": f"models: {{provider: {overlay}}}"}
    spec = load_files(tmp_path, f"models: {{default: m, provider: {first}}}", files, env="x")
    assert (spec.models.default, spec.models.selection.settings) == ("m", settings)


def test_the_environment_picks_an_overlay_but_need_not_find_one(tmp_path, monkeypatch):
    write_files(tmp_path, {"harness.yaml": "{}", "harness.prod.yaml": "metadata: {owner: ops}"})
    monkeypatch.setenv("HARNESSWEAVER_ENV", "prod")
    assert load_spec(tmp_path).metadata.owner == "ops"
    monkeypatch.setenv("HARNESSWEAVER_ENV", "staging")
    assert load_spec(tmp_path).metadata.owner is None
    with pytest.raises(SpecError, match="Did you mean 'prod'"):
        load_spec(tmp_path, env="prd")


@pytest.mark.parametrize(
    ("wanted", "role"), [("@^1", "v1.10"), ("@~1.2", "v1.2.0"), ("", "v2.0.0"), ("@<1", "v0.9.0")]
)
def test_org_profiles_resolve_to_the_highest_match(tmp_path, monkeypatch, wanted, role):
    files = {
        "given/house@1.2.yaml": versioned("1.2.0"),
        "listed/house.yaml": versioned("1.10"),
        ".harness/profiles/house@new.yaml": versioned("2.0.0"),
        ".harness/profiles/house@old.yaml": versioned("0.9.0"),
    }
    monkeypatch.setenv("HARNESSWEAVER_PROFILE_PATH", str(tmp_path / "listed"))
    spec = {"extends": [f"org://house{wanted}"]}
    loaded = load_files(tmp_path, spec, files, profile_dirs=[tmp_path / "given"])
    assert loaded.approvals.approver_role == role


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("org://house@^3", "harness.yaml:1: extends[0]: No version of 'house' matches ^3"),
        ("org://flat", "There is no org profile 'flat'"),
        ("profile://agnt", "Did you mean 'agent'?"),
        ("absent.yaml", "harness.yaml:1: extends[0]: absent.yaml does not exist"),
        ("https://profiles.example/a.yaml", "is not a profile"),
        ("a.yaml", "cycle: a.yaml -> b.yaml -> a.yaml"),
        ("harness.yaml", "cycle"),
        ("empty.yaml", "The profile empty.yaml is empty"),
    ],
)
def test_a_bad_extends_is_refused(tmp_path, entry, message):
    files = {
        ".harness/profiles/house.yaml": versioned(1),
        "empty.yaml": "",
        "a.yaml": "extends: [sub/b.yaml]",
        "sub/b.yaml": "extends: [../a.yaml]",
    }
    assert message in refusal_of(tmp_path, f"extends: ['{entry}']", files)


def test_a_profile_that_is_reached_twice_applies_once(tmp_path):
    files = {"a.yaml": "extends: c.yaml", "b.yaml": "extends: c.yaml"}
    files["c.yaml"] = "guardrails: {input: [pii.regex]}"
    assert len(guards(load_files(tmp_path, "extends: [a.yaml, b.yaml]", files))) == 1


def test_a_run_may_only_lower_what_is_overridable():
    budget = {"max_model_calls": 6, "max_usd": 2, "overridable": ["max_model_calls", "deadline"]}
    spec = spec_from_mapping({"tasks": {"a": {"budget": budget}}})
    lowered = spec.run_budget("a", {"max_model_calls": 2, "deadline": "5s", "max_usd": 2})
    assert lowered == Budget(max_model_calls=2, deadline=5, max_usd=2)
    assert spec.run_budget(None, Budget(max_usd=9)).max_usd == 9
    for override, kind in (
        ({"max_model_calls": 7}, BoundViolation),
        ({"max_usd": 1}, LockViolation),
        ({"max_calls": 1}, SpecError),
    ):
        with pytest.raises(kind):
            spec.run_budget("a", override)


def test_levels_add_up():
    steps = [
        {"guardrails": {"input": [{"use": "pii.regex", "mode": "log_only"}]}},
        {"guardrails": {"input": ["pii.regex"]}},
        {
            "budgets": {"per_run": {"max_usd": 1}},
            "policy": {"rules": [{"when": "false", "effect": "deny"}]},
        },
        {"tasks": {"a": {"output": "str"}}},
        {"evals": {"a": "golden.yaml"}},
        {"tasks": {"a": {}}},
    ]
    spec, levels = {}, []
    for step in steps:
        levels.append(spec_from_mapping(spec := spec | step).level.level)
    assert levels == ["L0", "L1", "L2", "L3", "L4", "L0"]


def test_a_required_level_says_what_is_missing_and_an_overlay_cannot_dodge_it(tmp_path):
    files = {
        "house.yaml": "require_level: {default: L1, tiers: {takes_actions: L3}}",
        "harness.dev.yaml": "metadata: {risk_tier: harmless}",
    }
    spec = "extends: [house.yaml, 'profile://agent']\n"
    assert load_files(tmp_path, spec, files).level.level == "L1"
    spec += "metadata: {risk_tier: takes_actions}"
    assert refusal_of(tmp_path, spec, kind=LevelTooLow, env="dev") == (
        "house.yaml:1: require_level: the risk tier takes_actions requires L3, and the spec is "
        "L1. It needs a policy rule; a task."
    )
