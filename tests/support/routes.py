"""Every route, and what it answers the owner, a teammate, an outsider and an anonymous visitor.

A route that is missing here fails tests/dashboard/test_every_route.py. Its arguments are filled
with the owner's objects of the same name, or of the name that `using` gives.
"""

from dataclasses import dataclass, field

OK, SIGN_IN = "ok", "sign in"

ANYONE = (OK, OK, OK, OK)
# Each gets their own tenant's, as far as their grants go.
MEMBERS = (OK, OK, OK, SIGN_IN)
ADMINS = (OK, 403, OK, SIGN_IN)
SUPERUSERS = (403, 403, 403, SIGN_IN)
# For one of the owner's objects.
GRANTED = (OK, 403, 404, SIGN_IN)
UNSEEN = (OK, 404, 404, SIGN_IN)


@dataclass(frozen=True)
class Visit:
    method: str
    answers: tuple
    data: dict = field(default_factory=dict)
    using: dict = field(default_factory=dict)


def get(answers, data=None, **using):
    return [Visit("GET", answers, data or {}, using)]


def post(answers, data=None, **using):
    return [Visit("POST", answers, data or {}, using)]


APPROVE = {"decision": "approve"}
CHAT = {"task": "chat", "input": "Hi"}
NOTE = {"note": "Called them."}
FIRST = {"version": "1.0.0"}
ROOMY = {"period": "day", "max_tokens": 10**9}

PAGES = {
    "healthz": get(ANYONE),
    "readyz": get(ANYONE),
    "sign-in": get(ANYONE),
    "password-reset": get(ANYONE),
    "password-reset-confirm": get(ANYONE),
    "join": get((404, 404, 404, 404)) + post((404, 404, 404, 404)),
    "password-change": get(MEMBERS),
    "switch-tenant": get(MEMBERS) + post((OK, OK, 404, SIGN_IN), {"tenant": "acme"}),
    "access": get(MEMBERS),
    "home": get(MEMBERS),
    "catalogue": get(MEMBERS),
    "tasks": get(MEMBERS),
    "task": get(MEMBERS),
    "runs": get(MEMBERS),
    "runs-export": get(MEMBERS),
    "escalations": get(MEMBERS),
    "run": get(UNSEEN),
    "connect": get(MEMBERS),
    # The walk's app has no gateway. tests/dashboard/gateway/test_connect_page.py visits one.
    "connect-gateway": get((404, 404, 404, SIGN_IN)) + post((404, 404, 404, SIGN_IN)),
    "gateway-threads": get(MEMBERS),
    "gateway-thread": get(UNSEEN),
    "run-steps": get(UNSEEN),
    "run-step": get(UNSEEN),
    "run-download": get(UNSEEN),
    "run-cancel": post(UNSEEN, run_id="waiting"),
    "run-retry": post(UNSEEN, run_id="failed"),
    "run-release": post(UNSEEN, run_id="restored"),
    "run-close": post(UNSEEN, NOTE, run_id="escalated"),
    "run-replay": get(UNSEEN),
    "run-test-case": get(UNSEEN),
    "threads": get(MEMBERS),
    "chat": get(MEMBERS) + post(MEMBERS, {"text": "Hi"}),
    "thread": get(UNSEEN) + post((403, 404, 404, SIGN_IN), {"text": "Hi"}),
    "end-user-erase": get(ADMINS),
    "evals": get(MEMBERS),
    "eval-samples": get(MEMBERS),
    "inbox": get(MEMBERS),
    "approval": get(GRANTED) + post(GRANTED, APPROVE),
    "approval-edit": get(GRANTED) + post(GRANTED, {"decision": "edit", "reviewed": '{"usd": 5}'}),
    "approvals-several": get(MEMBERS, {"id": "{approval_id}", **APPROVE})
    + post(MEMBERS, {"id": "{approval_id}", **APPROVE}),
    "audit": get(ADMINS) + get(GRANTED, {"chain": "acme"}),
    "audit-export": get(ADMINS) + get(GRANTED, {"chain": "acme"}),
    "audit-side-effects": get(ADMINS),
    "audit-verify": post(GRANTED, {"chain": "acme"}),
    "pauses": get(ADMINS) + post(ADMINS, {"key": "tool:other"}),
    "spend": get(ADMINS),
    "totals": get(ADMINS),
    "effective-spec": get(ADMINS),
    "profiles": get(ADMINS) + post(SUPERUSERS, {"name": "house"}),
    "profile": get(ADMINS) + post(SUPERUSERS, {"text": "", "revision": 0}, name="baseline"),
    "profile-publish": get(ADMINS) + post(SUPERUSERS, FIRST | {"revision": 0}, name="baseline"),
    "rules": get(ADMINS) + post(ADMINS, {"do": "try"}),
    "rule-new": get(ADMINS) + post(ADMINS, {"do": "add-stage"}),
    "rule": get(ADMINS, key="secret") + post(ADMINS, {"do": "add-stage"}, key="secret"),
    "rule-remove": post(ADMINS, key="secret"),
    "profile-versions": get(ADMINS),
    "profile-roll-back": post(GRANTED, FIRST),
    "what-if": get(ADMINS) + post(ADMINS) + post(SUPERUSERS, name="baseline"),
    "what-if-run": get(GRANTED),
    "what-if-stop": post(GRANTED),
    "principal-access": get(GRANTED, pk="tenancy_principal"),
    "principal-invite": post(GRANTED, pk="tenancy_principal"),
    "principal-erase": get(GRANTED, pk="leaver")
    + post(GRANTED, {"confirmation": "leaver"}, pk="leaver"),
    "hook": post((SIGN_IN,) * 4, hook_id="webhook"),
    "schedule-read-back": get(ADMINS, {"cron": "0 9 * * *"}),
    "key-revoke": post(GRANTED, pk="tenancy_apikey"),
    "sign-out": post((SIGN_IN,) * 4),
}

# Only where single sign-on is set up. Each visitor is sent on to the provider, or back to sign in.
SINGLE_SIGN_ON = {
    "openid_connect_login": get((405,) * 4) + post(ANYONE),
    "openid_connect_callback": get((SIGN_IN,) * 4, {"code": "made up", "state": "made up"}),
}

API = {
    "api-root": get((404, 404, 404, 404)),
    "openapi-json": get(MEMBERS),
    "openapi-view": get(MEMBERS),
    "list_tasks": get(MEMBERS),
    "get_overview": get(MEMBERS),
    "get_catalogue": get(MEMBERS),
    "start_run": post(MEMBERS, CHAT),
    "list_runs": get(MEMBERS),
    "export_runs": get(MEMBERS),
    "get_run": get(UNSEEN),
    "export_run": get(UNSEEN),
    "list_events": get(UNSEEN),
    "cancel_run": post(UNSEEN, run_id="waiting"),
    "retry_run": post(UNSEEN, run_id="failed"),
    "release_run": post(UNSEEN, run_id="restored"),
    "close_escalation": post(UNSEEN, NOTE, run_id="escalated"),
    "list_threads": get(MEMBERS),
    "get_thread": get(UNSEEN),
    "erase_end_user": post(GRANTED, {"confirmation": "ada"}),
    "list_requests": get(MEMBERS),
    "get_request": get(GRANTED),
    "answer_request": post(GRANTED, APPROVE),
    "answer_several": post(MEMBERS, {"approval_ids": ["{approval_id}"], **APPROVE}),
    "list_principals": get(ADMINS),
    "add_principal": post(ADMINS, {"id": "newcomer", "kind": "service"}),
    "get_principal": get(GRANTED),
    "change_principal": post(GRANTED, {"display_name": "Renamed"}),
    "invite_principal": post(GRANTED),
    "erase_principal": post(GRANTED, {"confirmation": "quitter"}, principal="quitter"),
    "list_roles": get(ADMINS),
    "add_role": post(ADMINS, {"name": "auditor"}),
    "delete_role": post(GRANTED),
    "list_grants": get(ADMINS) + get(ADMINS, {"principal": "{principal}"}),
    "add_grant": post(GRANTED, {"action": "view", "principal": "leaver"}),
    "delete_grant": post(GRANTED),
    "list_keys": get(ADMINS) + get(ADMINS, {"principal": "{principal}"}),
    "add_key": post(GRANTED, {"principal": "{principal}"}),
    "revoke_key": post(GRANTED, key_id="tenancy_apikey"),
    "list_triggers": get(ADMINS),
    "add_trigger": post(GRANTED, {"kind": "webhook", "task": "chat", "principal": "{principal}"}),
    "get_trigger": get(GRANTED),
    "change_trigger": post(GRANTED, {"paused": True}),
    "delete_trigger": post(GRANTED),
    "list_limits": get(ADMINS),
    "add_limit": post(GRANTED, ROOMY | {"scope": "one", "principal": "{principal}"}),
    "delete_limit": post(GRANTED),
    "list_pauses": get(ADMINS),
    "pause": post(ADMINS, {"key": "tool:another"}),
    "lift_pause": post(ADMINS, {"key": "tool:old"}),
    "get_spend": get(ADMINS),
    "list_totals": get(ADMINS),
    "get_effective_spec": get(ADMINS),
    "explain_access": get(MEMBERS) + get(GRANTED, {"principal": "olivia"}),
    "list_profiles": get(ADMINS),
    "add_profile": post(SUPERUSERS, {"name": "house"}),
    "get_profile": get(ADMINS),
    "save_draft": post(SUPERUSERS, {"text": "", "revision": 0}, name="baseline"),
    "publish_draft": post(SUPERUSERS, FIRST | {"revision": 0}, name="baseline"),
    "roll_back": post(GRANTED, FIRST),
    "list_draft_rules": get(ADMINS),
    "try_draft": post((409, 403, 409, SIGN_IN), {"tool": "none_such"}),
    "compare_versions": get(GRANTED, {"old": "1.0.0", "new": "1.0.0"}),
    "replay_run": get(UNSEEN),
    "save_as_test_case": get(UNSEEN),
    "get_evals": get(MEMBERS),
    "list_samples": get(MEMBERS, {"since": "2026-01-01T00:00Z"}),
    "start_trial": post((OK, 403, 409, SIGN_IN)) + post(SUPERUSERS, name="baseline"),
    "get_trial": get(GRANTED),
    "replay_under_draft": get(GRANTED),
    "stop_trial": post(GRANTED),
    "list_understaffed": get(ADMINS),
    "search_audit": get(ADMINS),
    "export_audit": get(ADMINS),
    "export_side_effects": get(ADMINS),
    "verify_audit": post(ADMINS),
}

ADMIN = {
    "index": get(ADMINS),
    "search": get(ADMINS, {"s": "a", "extended": "1"}),
    "jsi18n": get(ADMINS),
    "app_list": get(ADMINS),
    "autocomplete": get(
        ADMINS, {"app_label": "tenancy", "model_name": "grant", "field_name": "principal"}
    ),
    "login": get((SIGN_IN,) * 4),
    "logout": get((405, 403, 405, SIGN_IN)),
    "password_change": get(ADMINS),
    "password_change_done": get(ADMINS),
    "view_on_site": get((404, 403, 404, SIGN_IN), object_id="tenancy_principal"),
    "auth_user_password_change": get((404, 403, 404, SIGN_IN), id="auth_user"),
    # Without a name: whatever else is under /admin/.
    "(?P<url>.*)$": get((404, 403, 404, SIGN_IN)),
}

# What an administrator may do with each model's rows.
_MODELS = {
    "approvals_request": {"view"},
    "auth_user": set(),
    "governance_spendlimit": {"view", "add", "delete"},
    "knowledge_document": {"view", "add", "delete"},
    "knowledge_memoryentry": {"view", "delete"},
    "runs_run": {"view"},
    "tenancy_apikey": {"view", "add"},
    "tenancy_grant": {"view", "add", "delete"},
    "tenancy_principal": {"view", "add"},
    "tenancy_role": {"view", "add", "delete"},
    "tenancy_tenant": {"view"},
    "triggers_trigger": {"view", "add", "delete"},
}


def _model_routes(model, may):
    row = {"object_id": model}
    seen = GRANTED if "view" in may else (404, 403, 404, SIGN_IN)
    deleting = GRANTED if "delete" in may else SUPERUSERS
    return {
        f"{model}_changelist": get(ADMINS if "view" in may else SUPERUSERS),
        f"{model}_add": get(ADMINS if "add" in may else SUPERUSERS),
        f"{model}_change": get(GRANTED if "view" in may else SUPERUSERS, **row),
        f"{model}_history": get(seen, **row),
        f"{model}_delete": get(deleting, **row) + post(deleting, {"post": "yes"}, **row),
        # Without a name: it only leads to the row's page, whether or not there is one.
        f"{model.replace('_', '/')}/<path:object_id>/": get(ADMINS, **row),
    }


for _model, _may in _MODELS.items():
    ADMIN |= _model_routes(_model, _may)

ROUTES = (
    {f"api:{name}": visits for name, visits in API.items()}
    | {f"admin:{name}": visits for name, visits in ADMIN.items()}
    | PAGES
)

# The gateway's doors are outside Django's URLs, so tests/dashboard/gateway/test_refusals.py walks
# them: for each, a path under /gateway/APP/TASK/ and a body to POST.
GATEWAY = {
    "mcp": ("mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}}),
    "offered-tools": ("offered-tools", {}),
    "tools": ("tools/echo", {}),
    "v1": ("v1/chat/completions", {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}),
}
