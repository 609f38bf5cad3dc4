import pytest

from harnessweaver import Budget, PolicyRequest, Principal, ToolInfo
from harnessweaver.contract.governance import StoredProfile, StoredProfiles
from harnessweaver.errors import BoundViolation, LockViolation, SpecError
from harnessweaver.spec import check_profile, spec_from_mapping
from tests.support.specfiles import load_files, write_files

BASELINE = StoredProfile(
    "company",
    "1.0.0",
    """
guardrails:
  input: [{id: pii, use: pii.regex, entities: [EMAIL]}]
policy:
  rules: [{id: cap, when: "args.usd > 900", effect: deny}]
budgets: {per_run: {max_tokens: 1000}}
""",
)


def governed(app, tenant=None):
    profile = None if tenant is None else StoredProfile("acme", "2.0.0", tenant)
    return spec_from_mapping(app).with_stored(StoredProfiles(BASELINE, profile))


def test_a_tenant_may_ask_for_stages_and_distinct_approvers_but_not_waive_them():
    app = {"tasks": {"t": {"approvals": {"distinct_approvers": False}}}}
    rule = "{id: big, when: 'true', effect: require_approval, stages: [{approver_role: cfo}]}"
    spec = governed(app, f"approvals: {{distinct_approvers: true}}\npolicy: {{rules: [{rule}]}}")
    assert spec.policy.rules[-1].stages[0].approver_role == "cfo"
    assert spec.approvals.distinct_approvers is spec.tasks["t"].approvals.distinct_approvers is True
    for loosening in ("distinct_approvers: false", "stages: [{approver_role: intern}]"):
        with pytest.raises(LockViolation):
            governed(app, f"approvals: {{{loosening}}}")


def test_the_baseline_applies_unasked_and_the_tenant_comes_last():
    spec = governed(
        {"guardrails": {"input": ["secrets.scan"]}}, "guardrails: {input: [secrets.scan]}"
    )
    assert [(guard.id, guard.band) for guard in spec.guardrails.input] == [
        ("pii", "baseline"),
        ("secrets.scan#1", "app"),
        ("secrets.scan#2", "baseline"),
    ]
    assert spec.profile_versions == ("company@1.0.0", "acme@2.0.0")
    assert str(spec.origin("policy.rules[cap]")) == "company@1.0.0:5"


@pytest.mark.parametrize(
    "app",
    [
        {"guardrails": {"input": [{"id": "pii", "use": "pii.regex", "enabled": False}]}},
        {"policy": {"rules": [{"id": "cap", "when": "false", "effect": "deny"}]}},
    ],
)
def test_an_app_cannot_undo_the_baseline_s_items(app):
    with pytest.raises(LockViolation, match=r"company@1\.0\.0:\d locks"):
        governed(app)


def test_the_library_serves_org_profiles_and_an_app_s_files_cannot_feed_the_baseline(tmp_path):
    library = tuple(
        StoredProfile("house", version, f"approvals: {{approver_role: v{version}}}")
        for version in ("1.0.0", "1.4.0", "2.0.0")
    )
    spec = load_files(tmp_path, "extends: org://house@^1", stored=StoredProfiles(library=library))
    assert (spec.approvals.approver_role, spec.profile_versions) == ("v1.4.0", ("house@1.4.0",))

    stored = StoredProfiles(
        StoredProfile("company", "1.0.0", "extends: org://house"), None, library
    )
    files = {".harness/profiles/house@9.yaml": "approvals: {approver_role: anyone}"}
    assert load_files(tmp_path, "{}", files, stored=stored).approvals.approver_role == "v2.0.0"


def test_other_stored_profiles_meet_the_files_as_they_were_at_load(tmp_path):
    files = {"house.yaml": "approvals: {approver_role: lead}", "prompts/a@1.md": "Old"}
    spec = load_files(tmp_path, "extends: house.yaml\ntasks: {a: {prompt: a@1}}", files)
    write_files(tmp_path, dict.fromkeys(["harness.yaml", *files], "{broken"))
    later = spec.with_stored(StoredProfiles(BASELINE))
    assert (later.approvals.approver_role, later.prompt("a@1").render({})) == ("lead", "Old")
    assert later.digest != spec.digest == later.with_stored(StoredProfiles()).digest


def test_a_tenant_s_budget_binds_tasks_and_raises_nothing():
    app = {
        "budgets": {"per_run": {"max_usd": 1}},
        "tasks": {"big": {"budget": {"max_usd": 9, "overridable": ["max_usd"]}}, "plain": {}},
    }
    spec = governed(app, "budgets: {per_run: {max_usd: 3, max_tokens: 10}}")
    assert spec.run_budget("big") == Budget(max_usd=3, max_tokens=10)
    assert spec.run_budget("plain") == Budget(max_usd=1, max_tokens=10)
    assert str(spec.origin(spec.budget_source("big", "max_usd"))) == "acme@2.0.0:1"
    with pytest.raises(BoundViolation):
        spec.run_budget("big", {"max_usd": 4})
    with pytest.raises(BoundViolation, match="sets 1000"):
        governed(app, "budgets: {per_run: {max_tokens: 1001}}")


@pytest.mark.parametrize(
    "tenant",
    [
        "guardrails: {input: [{id: pii, enabled: false}]}",
        "guardrails: {input: [{id: pii, use: pii.regex}]}",
        "guardrails: {input: {id: pii, use: pii.regex, enabled: false}}",
        "guardrails: {input: [{<<: {id: pii}, use: pii.regex, enabled: false}]}",
        "guardrails: {output: [{id: own, use: pii.regex}]}",
        "guardrails: {output: [{use: pii.regex, action: allow}]}",
        "guardrails: null",
        "policy: {rules: [{id: cap, when: 'false', effect: deny}]}",
        "policy: {rules: [{when: 'true', effect: allow}]}",
        "policy: {default_effect: allow}",
        "policy: cel.policy",
        "budgets: {per_run: {max_tokens: null}}",
        "budgets: {per_run: {overridable: [max_usd]}}",
        "approvals: {allow_self: true}",
        "observability: {capture_content: true}",
        "models: {default: cheap}",
        "extends: profile://agent",
        "locks: [policy]",
    ],
)
def test_a_tenant_can_only_tighten(tenant):
    app = {"tasks": {"a": {"guardrails": {"output": [{"id": "own", "use": "secrets.scan"}]}}}}
    with pytest.raises(LockViolation, match=r"acme@2\.0\.0:1"):
        governed(app, tenant)


async def test_a_tenant_s_approval_rule_does_not_open_what_is_denied_by_default():
    rules = [{"when": "tool.name == 'pay' // only this", "effect": "allow"}]
    spec = governed(
        {"policy": {"default_effect": "deny", "rules": rules}},
        "policy: {rules: [{when: 'args.usd > 1', effect: require_approval}]}",
    )
    engine = spec.build("PolicyEngine", spec.policy)

    async def effect(tool, usd):
        who = {"principal": Principal(id="p"), "tenant": "acme"}
        call = {"tool": ToolInfo(name=tool), "args": {"usd": usd}}
        return (await engine.decide(PolicyRequest(hook="tool.before", **who, **call))).effect

    effects = [await effect("pay", 1), await effect("pay", 5), await effect("wipe", 5)]
    assert effects == ["allow", "require_approval", "deny"]


@pytest.mark.parametrize(
    "text",
    [
        "plugins: {local: [os]}",
        "plugins: {local: os}",
        "plugins: {<<: {local: [os]}}",
        "extends: ../house.yaml",
        "extends: 'https://profiles.example/a.yaml'",
        "extends: 'profile://acme.house'",
        "tools: {manifests: ['*.yaml']}",
        "tools: {judge: {use: presidio.pii, model: os}}",
        "tasks: {a: {runner: {use: session, handler: 'os:getcwd'}}}",
        "evals: {a: golden.yaml}",
        "evals: {online: {graders: [{acme.grader: {file: x}}]}}",
        "models: {provider: openai.chat, api_key_env: HOME}",
        "models: {base_url: 'https://models.example'}",
        "state: {use: sqlite, path: runs.db}",
        "context: {faq: {file: faq.yaml}}",
        "observability: {endpoint: 'https://traces.example'}",
        "approvals: {use: callback, handler: 'os:getcwd'}",
        "approvals: {notify: [{use: webhook, url: 'https://hooks.example'}]}",
        "approvals: {notify: {use: webhook, url: 'https://hooks.example'}}",
        "notifications: {run_ended: {use: webhook, secret_env: HOME}}",
        "routing: {r: {cascade: [{use: lexical, file: a.yaml}]}}",
        "routing: {r: {cascade: [{use: semantic, encoder: {use: onnx.embedder, path: x}}]}}",
        "guardrails: {input: [{use: acme.words, list: {nested: [words.txt]}}]}",
        "middleware: [{use: acme.audit, sink: {/var/log/x: true}}]",
    ],
)
def test_a_stored_profile_names_no_code_file_url_or_variable(text):
    (problem, *_) = check_profile(f"# A draft\n{text}")
    assert problem.line == 2
    assert "stored profile can" in problem.message or "should be a list" in problem.message
    stored = StoredProfiles(library=(StoredProfile("house", "1.0.0", text),))
    with pytest.raises(SpecError, match=r"house@1\.0\.0:1"):
        spec_from_mapping({"extends": ["org://house"]}, stored=stored)


def test_a_draft_is_checked_by_line_without_an_app():
    assert check_profile("") == check_profile("", role="tenant") == []
    assert check_profile(BASELINE.text + "require_level: L4", role="baseline") == []
    (typo,) = check_profile("budgets: {per_run: {max_uds: 1}}", role="tenant")
    assert "Did you mean 'max_usd'?" in typo.message
    draft = "guardrails:\n  input:\n    - {use: regex.deny, patterns: [a], ignore_cas: true}"
    assert [(each.line, each.message) for each in check_profile(draft, role="tenant")] == [
        (3, "unknown key 'ignore_cas'. Did you mean 'ignore_case'?")
    ]
