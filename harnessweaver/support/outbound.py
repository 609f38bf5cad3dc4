"""What tools and channels share when they call an HTTP endpoint."""

import os
import re
import ssl
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import httpx2

HEADER_VALUE = re.compile(r"[\x20-\x7e]+")


def http_client(timeout: "httpx2.Timeout | float") -> "httpx2.AsyncClient":
    """A client for one exchange, which follows no redirect.

    A pooled connection that the server has since closed fails after the request is written, and
    that can't be told from a request that was carried out. A fresh connection avoids the doubt.
    """
    import httpx2

    return httpx2.AsyncClient(verify=_tls(), timeout=timeout, follow_redirects=False)


@cache
def _tls() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()


def secret_from_env(variable: str) -> str:
    """Raises LookupError with a sentence that names the variable, never its value."""
    value = os.environ.get(variable, "").strip()
    if not value:
        raise LookupError(f"The environment variable {variable} is not set.")
    return value


def headers_from_env(headers_env: Mapping[str, str]) -> dict[str, str]:
    """Each header, with the value of the variable that it names. Raises LookupError."""
    headers = {header: secret_from_env(variable) for header, variable in headers_env.items()}
    for header, value in headers.items():
        if not HEADER_VALUE.fullmatch(value):
            raise LookupError(
                f"The environment variable {headers_env[header]} holds characters that the "
                f"header {header} can't carry. Use printable ASCII on one line."
            )
    return headers
