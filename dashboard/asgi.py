"""The ASGI application: static files, pages and the API, and the live socket."""

import os

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

from dashboard.server.bodylimit import BodyLimit
from dashboard.server.static import with_static_files


def _build() -> ProtocolTypeRouter:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
    http = with_static_files(BodyLimit(get_asgi_application()))
    # This imports models, so it has to wait until Django is set up.
    from dashboard.live.routing import sockets

    return ProtocolTypeRouter({"http": http, "websocket": sockets})


application = _build()
