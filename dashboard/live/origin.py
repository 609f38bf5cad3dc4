"""Keeps other sites' pages from opening a socket with a person's cookie."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.http.request import split_domain_port, validate_host


def is_trusted_origin(scope: Mapping[str, Any], *, has_key: bool) -> bool:
    """Channels' own check ignores the port, and so would trust any program on the same host."""
    headers = {name: value.decode("latin-1").lower() for name, value in scope["headers"]}
    origin, host = headers.get(b"origin"), headers.get(b"host", "")
    if origin is None:
        # Browsers always send one, and can't send a key.
        return has_key
    if origin in settings.CSRF_TRUSTED_ORIGINS:
        return True
    schemes = ("https",) if settings.SESSION_COOKIE_SECURE else ("http", "https")
    is_ours = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
    return is_ours and any(origin == f"{scheme}://{host}" for scheme in schemes)
