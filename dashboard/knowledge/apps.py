from importlib import import_module

from django.apps import AppConfig

from dashboard.tenancy import admin_menu
from dashboard.tenancy.admin_menu import Entry


class KnowledgeConfig(AppConfig):
    name = "dashboard.knowledge"

    def ready(self) -> None:
        import_module("dashboard.knowledge.erasure")
        import_module("dashboard.knowledge.readers")
        import_module("dashboard.knowledge.role_uses")
        admin_menu.register(
            "Records",
            Entry(
                240,
                "Documents",
                "admin:knowledge_document_changelist",
                "book",
                "What tasks can look up.",
            ),
            Entry(
                250,
                "Memory entries",
                "admin:knowledge_memoryentry_changelist",
                "model",
                "What tasks remember.",
            ),
        )
