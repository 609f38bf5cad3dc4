"""The websocket routes."""

from typing import Any

from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import path, re_path

from dashboard.live.consumer import LiveConsumer

_live: Any = LiveConsumer.as_asgi()
_refused: Any = WebsocketDenier.as_asgi()

websocket_urlpatterns: list[Any] = [path("live/", _live), re_path("", _refused)]
sockets = URLRouter(websocket_urlpatterns)
