"""The ASGI application: static files, pages and the API, the gateway, and the live socket."""

import os

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

from dashboard.api.direct import DirectRoutes
from dashboard.server.bodylimit import BodyLimit
from dashboard.server.static import with_static_files


def _build() -> ProtocolTypeRouter:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
    http = with_static_files(BodyLimit(DirectRoutes(get_asgi_application())))
    # These import models, so they have to wait until Django is set up.
    from dashboard.gateway.routing import Gateway
    from dashboard.live.routing import sockets

    return ProtocolTypeRouter({"http": Gateway(http), "websocket": sockets})


application = _build()
