from importlib import import_module

from django.apps import AppConfig

from dashboard.tenancy import admin_menu, navigation
from dashboard.tenancy.admin_menu import Entry
from dashboard.tenancy.navigation import Section


class ApprovalsConfig(AppConfig):
    name = "dashboard.approvals"

    def ready(self) -> None:
        from dashboard.approvals.waiting import count_waiting

        import_module("dashboard.approvals.erasure")
        import_module("dashboard.approvals.retention")
        import_module("dashboard.approvals.role_uses")
        navigation.register(Section(20, "inbox", "Inbox", "inbox", count=count_waiting))
        admin_menu.register(
            "Records",
            Entry(
                230,
                "Requests",
                "admin:approvals_request_changelist",
                "inbox",
                "Who asked, and who answered.",
            ),
        )
