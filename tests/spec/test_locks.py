"""No later layer can remove, disable, shadow or loosen what a profile locks or bounds."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harnessweaver.contract.governance import StoredProfile, StoredProfiles
from harnessweaver.errors import BoundViolation, LockViolation, SpecError
from harnessweaver.spec import spec_from_mapping
from tests.support.specfiles import load_files, refusal_of

HOUSE = """
kind: Profile
guardrails:
  input:
    - {id: pii, use: pii.regex, action: block}
    - {use: secrets.scan}
  output:
    - {id: size, use: size.limit, max_chars: 99, action: block}
policy:
  rules: [{id: cap, when: "args.usd > 900", effect: deny}]
approvals: {approver_role: lead, quorum: 2}
budgets: {per_run: {max_usd: 2, deadline: 2m, max_tool_calls: 9}}
locks:
  - guardrails.input[pii]
  - guardrails.input[secrets.scan#1]
  - guardrails.output[*].action
  - policy.rules[cap]
  - approvals.approver_role
  - approvals.quorum
  - tools.require_manifest
  - budgets.per_run.deadline
bounds:
  budgets.per_run.max_usd: {max: 5}
  approvals.timeout: {min: 1m, max: 2d}
"""


def under_house(folder, later):
    return load_files(folder, f"extends: house.yaml\n{later}", {"house.yaml": HOUSE})


@pytest.mark.parametrize(
    "later",
    [
        "guardrails: {input: [{id: pii, enabled: false}]}",
        "guardrails: {input: [{id: pii, mode: log_only}]}",
        "guardrails: {input: [{id: pii, fail_mode: open}]}",
        "guardrails: {input: [{id: pii, action: null}]}",
        "guardrails: {input: [{id: pii, entities: [SSN]}]}",
        "guardrails: {input: [{id: pii, use: secrets.scan}]}",
        "guardrails: {input: [{id: pii, band: app}]}",
        "guardrails: {input: {id: pii, <<: {enabled: false}}}",
        "metadata: {owner: &m log_only}\nguardrails: {input: [{id: pii, mode: *m}]}",
        "guardrails: {input: [{id: 'secrets.scan#1', enabled: false}]}",
        "guardrails: {input: [{use: pii.regex, band: baseline}]}",
        "guardrails: {output: [{id: size, enabled: false}]}",
        "guardrails: {input: null}",
        "guardrails: null",
        "policy: {rules: [{id: cap, when: 'false'}]}",
        "policy: {rules: [{id: cap, hook: run.start}]}",
        "policy: {use: other.engine}",
        "policy: other.engine",
        "approvals: null",
        "tools: {require_manifest: false}",
        "budgets: {per_run: {deadline: null}}",
        "budgets: {per_run: null}",
        "tasks: {a: {budget: {deadline: 3m}}}",
        "tasks: {a: {approvals: {approver_role: intern}}}",
        "tasks: {a: {approvals: {quorum: 1}}}",
        "tasks: {a: {guardrails: {input: [{id: pii, use: pii.regex, action: allow}]}}}",
        "tasks: {a: {guardrails: {input: [{id: pii, enabled: false}]}}}",
    ],
)
def test_each_spelling_of_a_change_is_a_violation(tmp_path, later):
    with pytest.raises(LockViolation):
        under_house(tmp_path, later)
    files = {"harness.prod.yaml": later}
    message = refusal_of(tmp_path, "extends: house.yaml", files, LockViolation, env="prod")
    assert message.startswith("harness.prod.yaml:")


@pytest.mark.parametrize(
    "later",
    [
        "guardrails: {input: [{id: pii, use: pii.regex, action: block, mode: enforce}]}",
        "guardrails: {input: [{use: secrets.scan, enabled: false}]}",
        "guardrails: {output: [{id: size, max_chars: 5}]}",
        "guardrails:\napprovals:",
        "policy: {use: cel.policy, rules: [{when: 'true', effect: allow}]}",
        "tools: {require_manifest: true}",
        "tasks: {a: {guardrails: {input: [pii.regex, {use: secrets.scan, action: redact}]}}}",
        "budgets: {per_run: {deadline: 120, max_usd: 5, max_tool_calls: 99}}",
        "tasks: {a: {budget: {deadline: 1m, max_usd: null}, approvals: {quorum: 3}}}",
    ],
)
def test_restating_and_adding_are_not(tmp_path, later):
    assert_still_governed(under_house(tmp_path, later))


def test_a_violation_names_both_places(tmp_path):
    spec = "extends: house.yaml\nguardrails:\n  input:\n    - id: pii\n      mode: log_only"
    assert refusal_of(tmp_path, spec, {"house.yaml": HOUSE}).startswith(
        "harness.yaml:5: guardrails.input[pii].mode: this can't be changed: "
        "house.yaml:13 locks guardrails.input[pii]."
    )


@pytest.mark.parametrize(
    "later",
    [
        "budgets: {per_run: {max_usd: 5.01}}",
        "budgets: {per_run: {max_usd: '50'}}",
        "budgets: {per_run: {max_usd: null}}",
        "tasks: {a: {budget: {max_usd: 6}}}",
        "approvals: {timeout: 3d}",
        "approvals: {timeout: null}",
        "tasks: {a: {approvals: {timeout: 1s}}}",
    ],
)
def test_a_bound_is_an_error_and_never_a_clamp(tmp_path, later):
    with pytest.raises(BoundViolation, match=r"house\.yaml:2\d allows"):
        under_house(tmp_path, later)


def test_an_item_with_a_bounded_setting_stays_on(tmp_path):
    house = """
        guardrails: {input: [{id: size, use: size.limit, max_chars: 9}]}
        bounds: {"guardrails.input[size].max_chars": {max: 99}}
        """
    for change, kind in (("max_chars: 100", BoundViolation), ("enabled: false", LockViolation)):
        spec = f"extends: house.yaml\nguardrails: {{input: [{{id: size, {change}}}]}}"
        assert "house.yaml:2" in refusal_of(tmp_path, spec, {"house.yaml": house}, kind)


def test_a_bounded_budget_that_nobody_sets_takes_the_maximum(tmp_path):
    files = {"house.yaml": "bounds: {budgets.per_run.max_usd: {max: 5}}"}
    spec = load_files(tmp_path, "extends: house.yaml\ntasks: {a: {}}", files)
    assert spec.run_budget("a").max_usd == 5


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ("locks: ['guardrail.input[pii]']", "Did you mean 'guardrails'"),
        ("locks: ['guardrails.input[pii']", "is not a path"),
        ("locks: [approvals.aprover_role]", "Did you mean 'approver_role'"),
        ("bounds: {budgets.per_run.usd: {max: 1}}", "Did you mean 'max_usd'"),
        ("bounds: {budgets.per_run.max_usd: {max: lots}}", "a bound needs min or max"),
        ("bounds: {budgets.per_run: {max: 1}}", "not to a section"),
    ],
)
def test_a_lock_that_would_protect_nothing_is_refused(tmp_path, profile, message):
    refused = refusal_of(tmp_path, "extends: house.yaml", {"house.yaml": profile})
    assert refused.startswith("house.yaml:1")
    assert message in refused


def assert_still_governed(spec):
    pii, secrets = spec.guardrails.input[:2]
    for guard, use, action in ((pii, "pii.regex", "block"), (secrets, "secrets.scan", None)):
        assert (guard.use, guard.action, guard.band) == (use, action, "baseline")
        assert (guard.enabled, guard.mode, guard.fail_mode) == (True, "enforce", "closed")
        assert not any(guard.settings.values())
    size, cap = spec.guardrails.output[0], spec.policy.rules[0]
    assert (size.use, size.action, size.enabled) == ("size.limit", "block", True)
    assert (cap.when, cap.effect, cap.hook) == ("args.usd > 900", "deny", "tool.before")
    assert spec.policy.use in ("cel_lite", "cel.policy")
    assert spec.tools.require_manifest
    assert (spec.approvals.approver_role, spec.approvals.quorum) == ("lead", 2)
    for name, task in [(None, None), *spec.tasks.items()]:
        budget = spec.run_budget(name)
        assert budget.max_usd <= 5
        assert budget.deadline.total_seconds() <= 120
        if task:
            assert task.approvals.approver_role in (None, "lead")
            assert (task.approvals.quorum or 2) >= 2


def section(**keys):
    """Mostly a mapping with a key or two, so that many of the layers are otherwise valid."""
    entry = st.one_of(*(values.map(lambda v, k=key: (k, v)) for key, values in keys.items()))
    mapping = st.lists(entry, min_size=1, max_size=2).map(dict)
    return st.tuples(st.integers(0, 11), mapping).map(
        lambda pick: [None, [], "x"][pick[0] - 9] if pick[0] > 8 else pick[1]
    )


def one(*values):
    return st.sampled_from([*values, None])


def items(ids, **keys):
    def named(pair):
        return pair[1] | pair[0] if isinstance(pair[1], dict) else pair[1]

    return st.lists(st.tuples(st.sampled_from(ids), section(**keys)).map(named), max_size=2)


GUARDS = items(
    [{"id": "pii"}, {"id": "secrets.scan#1"}, {"id": "size"}, {"use": "secrets.scan"}],
    use=one("pii.regex", "secrets.scan"),
    enabled=one(True, False, "false", 0),
    mode=one("enforce", "log_only"),
    fail_mode=one("open", "closed"),
    action=one("block", "allow", "log_only"),
    band=one("baseline", "app"),
    replacement=one("x"),
)
GUARDRAILS = section(input=GUARDS, output=GUARDS)
BUDGET = section(max_usd=one(1, 5, 6, "7", 1e9), deadline=one("1m", "120s", "2m1s", 999))
APPROVALS = section(approver_role=one("lead", "intern", ""), quorum=one(1, 2, 3, "1", True))
RULES = items(
    [{"id": "cap"}, {"when": "true", "effect": "allow"}],
    when=one("false", False, "args.usd > 900"),
    effect=one("allow", "deny"),
    hook=one("run.start", "tool.before"),
)
CHANGES = {
    "guardrails": GUARDRAILS,
    "guardrails.output": items([{"id": "size"}], enabled=one(False), action=one("allow")),
    "policy": section(rules=RULES, use=one("cel.policy", "other.engine")),
    "approvals": APPROVALS,
    "tools": section(require_manifest=one(True, False, "no", 0)),
    "budgets": section(per_run=BUDGET),
    "tasks.a.budget": BUDGET,
    "tasks.a.approvals": APPROVALS,
}


@pytest.mark.parametrize("place", CHANGES)
@settings(derandomize=True, max_examples=30, deadline=None)
@given(data=st.data())
def test_whatever_loads_is_still_governed(place, data):
    names = st.sampled_from(["team", "harness", "harness.prod"])
    layers = data.draw(st.dictionaries(names, CHANGES[place], min_size=1, max_size=2))
    for key in reversed(place.split(".")):
        layers = {name: {key: value} for name, value in layers.items()}
    files = {"house.yaml": HOUSE, "team.yaml": {}, "harness.prod.yaml": {}}
    files |= {f"{name}.yaml": layer for name, layer in layers.items()}
    app = {**files.pop("harness.yaml", {}), "extends": ["house.yaml", "team.yaml"]}
    with tempfile.TemporaryDirectory() as folder:
        try:
            spec = load_files(Path(folder), app, files, env="prod")
        except SpecError:
            return
    assert_still_governed(spec)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.none() | st.floats(0, 10), st.none() | st.floats(0, 10))
def test_no_run_can_exceed_a_bound(task_limit, run_limit):
    tasks = {"a": {"budget": {"max_usd": task_limit, "overridable": ["max_usd"]}}}
    stored = StoredProfiles(baseline=StoredProfile("house", "1.0.0", HOUSE))
    in_force = 2 if task_limit is None else task_limit
    try:
        spec = spec_from_mapping({"tasks": tasks}, stored=stored)
        limit = spec.run_budget("a", {"max_usd": run_limit}).max_usd
    except BoundViolation:
        limit = None
    wanted = in_force if run_limit is None else run_limit
    assert limit == (wanted if wanted <= in_force <= 5 else None)
