from django.apps import AppConfig

from dashboard.tenancy import admin_menu, navigation
from dashboard.tenancy.admin_menu import Entry
from dashboard.tenancy.navigation import Section


class ThreadsConfig(AppConfig):
    name = "dashboard.threads"

    def ready(self) -> None:
        navigation.register(Section(35, "threads", "Chat", "chat"))
        about = "Delete one end user's runs, conversations and memories."
        admin_menu.register(
            "People and access", Entry(45, "Erase an end user", "end-user-erase", "user", about)
        )
