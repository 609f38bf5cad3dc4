from django.apps import AppConfig


class GovernanceConfig(AppConfig):
    name = "dashboard.governance"
    verbose_name = "Controls"
