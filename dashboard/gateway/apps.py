from django.apps import AppConfig

from dashboard.core import background


class GatewayConfig(AppConfig):
    name = "dashboard.gateway"

    def ready(self) -> None:
        from dashboard.gateway.undelivered import forget_expired

        background.register(forget_expired)
