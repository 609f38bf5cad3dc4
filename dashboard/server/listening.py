"""Taking a port, with errors that name the option to change."""

import errno
import socket

from django.core.management.base import CommandError

LOOPBACK = "127.0.0.1"
_BACKLOG = 1_024


def listen(host: str, port: int, prefix: str = "--") -> socket.socket:
    """`prefix` begins the names of the two options, as in `--metrics-port`."""
    if not 0 <= port <= 65_535:
        raise CommandError(f"{prefix}port must be between 0 and 65535.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None)
        if number == errno.EADDRINUSE:
            message = f"Port {port} is already in use: choose another with {prefix}port."
        elif number == errno.EACCES:
            message = f"This user may not listen on port {port}: choose another with {prefix}port."
        else:
            message = f"{host!r} is not an address of this machine: check {prefix}host."
        raise CommandError(message) from None
    listener.setblocking(False)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
