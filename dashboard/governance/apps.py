from importlib import import_module

from django.apps import AppConfig

from dashboard.tenancy import admin_menu
from dashboard.tenancy.admin_menu import Entry


class GovernanceConfig(AppConfig):
    name = "dashboard.governance"
    verbose_name = "Controls"

    def ready(self) -> None:
        from dashboard.governance.source import CachedControls
        from dashboard.store.store import DjangoStore

        DjangoStore.controls_source = CachedControls
        import_module("dashboard.governance.spend")
        import_module("dashboard.governance.erasure")
        import_module("dashboard.governance.role_uses")
        admin_menu.register(
            "Controls",
            Entry(
                110,
                "Pauses",
                "pauses",
                "pause",
                "Stop a tool, a task or everything.",
                admins_only=False,
            ),
            Entry(115, "Rules", "rules", "shield", "Approvals, totals and refusals, without YAML."),
            Entry(120, "Profiles", "profiles", "file", "Guards, rules and budgets for every app."),
            Entry(130, "Effective spec", "effective-spec", "route", "Each value, and who set it."),
            Entry(
                135, "Running totals", "totals", "overview", "What calls add up to, against limits."
            ),
            Entry(140, "Spend", "spend", "coin", "Today and this month, against the limits."),
            Entry(
                150,
                "Spend limits",
                "admin:governance_spendlimit_changelist",
                "block",
                "In dollars and in tokens.",
            ),
        )
