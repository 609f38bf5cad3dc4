"""The part of a manifest that says how an `http` tool's arguments become a request."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from harnessweaver.contract.base import Frozen

# `{name}` in a url. Braces around JSON, which holds quotes, are no placeholder.
PLACEHOLDER = re.compile(r"\{([^{}\"'\s/]+)\}")
# The name of a header or a cookie, by RFC 9110.
HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
# These say where a request goes, what it does or where it ends, so no argument may set them.
RESERVED_HEADERS = frozenset(
    {
        "accept-encoding",
        "connection",
        "content-length",
        "content-type",
        "host",
        "idempotency-key",
        "transfer-encoding",
        "upgrade",
        "x-http-method-override",
    }
)

Place = Literal["path", "query", "header", "cookie", "body"]
Style = Literal["form", "spaceDelimited", "pipeDelimited", "deepObject", "json"]
BodyFormat = Literal["json", "form", "multipart", "text", "none"]
Method = Annotated[
    Literal["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda method: method.upper() if isinstance(method, str) else method),
]


class HttpParameter(Frozen):
    """Where one argument goes. `style` and `explode` mean what they do in OpenAPI."""

    model_config = ConfigDict(serialize_by_alias=True)

    place: Place = Field(alias="in")
    # The name in the request, where it differs from the argument's.
    name: str | None = None
    style: Style | None = None
    explode: bool | None = None


def _long_form(given: Any) -> Any:
    return {"in": given} if isinstance(given, str) else given


ParameterSetting = Annotated[
    HttpParameter, BeforeValidator(_long_form, json_schema_input_type=Place | HttpParameter)
]


def default_body(method: str) -> BodyFormat:
    return "json" if method in ("POST", "PUT", "PATCH") else "none"
