"""The admin's sections, for its sidebar and its first page."""

from dataclasses import dataclass

from django.contrib import admin
from django.urls import reverse

from dashboard.tenancy.actors import ActorRequest


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    url: str
    icon: str
    summary: str = ""


def menu(request: ActorRequest) -> dict[str, list[Section]]:
    """Ours in their order, then whatever other apps have registered."""
    actor = request.actor
    pauses = Section("Pauses", reverse("pauses"), "pause", "Stop a tool, a task or everything.")
    if not actor.is_admin:
        return {"Controls": [pauses]}

    def page(title: str, url_name: str, icon: str, summary: str) -> Section:
        return Section(title, reverse(url_name), icon, summary)

    def rows(title: str, model: str, icon: str, summary: str) -> Section:
        return page(title, f"admin:{model}_changelist", icon, summary)

    settings = [
        rows("Tenants", "tenancy_tenant", "building", "Names, retention and running caps."),
        rows("Accounts", "auth_user", "lock", "Passwords, lockouts and superusers."),
    ]
    groups = {
        "People and access": [
            rows("Principals", "tenancy_principal", "user", "People and service accounts."),
            rows("Roles", "tenancy_role", "flag", "What approval rules and policies ask for."),
            rows("Grants", "tenancy_grant", "shield", "Who may run, view, approve or manage."),
            rows("API keys", "tenancy_apikey", "key", "Make and revoke keys; see their last use."),
        ],
        "Controls": [
            pauses,
            page("Profiles", "profiles", "file", "Guards, rules and budgets for every app."),
            page("Effective spec", "effective-spec", "route", "Each value, and who set it."),
            page("Spend", "spend", "coin", "Today and this month, against the limits."),
            rows("Spend limits", "governance_spendlimit", "block", "In dollars and in tokens."),
        ],
        "Records": [
            page("Audit", "audit", "audit", "Every answer, sign-in and change."),
            rows("Runs", "runs_run", "runs", "Every run's state, without its content."),
            rows("Requests", "approvals_request", "inbox", "Who asked, and who answered."),
            rows("Documents", "knowledge_document", "book", "What tasks can look up."),
            rows("Memory entries", "knowledge_memoryentry", "model", "What tasks remember."),
        ],
    }
    listed = {section.url for sections in (*groups.values(), settings) for section in sections}
    groups["Records"] += [
        Section(model["name"], model["admin_url"], "file")
        for app in admin.site.get_app_list(request)
        for model in app["models"]
        if model["admin_url"] and model["admin_url"] not in listed
    ]
    if actor.is_superuser:
        return {**groups, "Installation": settings}
    own_tenant = rows("Tenant", "tenancy_tenant", "building", "Its name, and how long runs stay.")
    return {**groups, "Settings": [own_tenant]}
