from django.apps import AppConfig

from dashboard.core import background
from dashboard.tenancy import navigation
from dashboard.tenancy.access import Actor
from dashboard.tenancy.navigation import Section


class GatewayConfig(AppConfig):
    name = "dashboard.gateway"

    def ready(self) -> None:
        from dashboard.gateway.undelivered import forget_expired

        background.register(forget_expired)
        navigation.register(Section(85, "connect", "Connect an agent", "link", shown_to=_has_one))


def _has_one(actor: Actor) -> bool:
    from dashboard.gateway.connect.gateways import gateway_tasks

    return bool(gateway_tasks(actor))
