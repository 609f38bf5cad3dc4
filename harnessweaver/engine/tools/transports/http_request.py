"""Turns a call's arguments into an HTTP request, as the manifest lays it out.

An argument only ever fills its own place. It can't change the host, add a path segment, or stand
in for a value that the manifest or another argument gives. Every refusal here is a ToolError,
because nothing has been sent.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import httpx2

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import ToolError
from harnessweaver.spec.model.http import PLACEHOLDER, HttpParameter, Place, Style
from harnessweaver.spec.model.manifest import ManifestSpec
from harnessweaver.support.outbound import HEADER_VALUE

_ABSENT = object()
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}
_CONTENT_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "text": "text/plain; charset=utf-8",
}
# The characters that RFC 6265 allows in a cookie's value, less the % that escapes the others.
_COOKIE_SAFE = "!#$&'()*+-./:<=>?@[]^_`{|}~"


class _Field(NamedTuple):
    argument: str
    name: str
    value: Json
    style: Style | None = None
    explode: bool | None = None


def request_parts(
    tool: ManifestSpec, arguments: JsonObject, secret_query: dict[str, str]
) -> dict[str, Any]:
    """The keyword arguments of httpx2's `build_request`."""
    fields = _by_place(tool, arguments)
    url = _with_query(_filled(tool, arguments), fields["query"], secret_query)
    headers = httpx2.Headers(tool.headers)
    headers.update({field.name: _header_value(field) for field in _given(fields["header"])})
    if cookies := [_cookie(field) for field in _given(fields["cookie"])]:
        headers["Cookie"] = "; ".join(cookies)
    body = _body(tool, arguments, fields["body"])
    if "content" in body:
        headers.setdefault("Content-Type", _CONTENT_TYPES[tool.body_format])
    return {"method": tool.method, "url": url, "headers": headers, **body}


def _by_place(tool: ManifestSpec, arguments: JsonObject) -> dict[Place, list[_Field]]:
    """An argument that the manifest doesn't place goes in the body, or else in the query."""
    has_fields = tool.body_format != "none" and not tool.body_arg
    default = HttpParameter.model_validate({"in": "body" if has_fields else "query"})
    placed = {*tool.path_arguments().values(), tool.body_arg} - tool.parameters.keys()
    fields: dict[Place, list[_Field]] = {
        place: [] for place in ("path", "query", "header", "cookie", "body")
    }
    # An argument that was left out still owns its field, so that no other can set it.
    absent = {name: _ABSENT for name in tool.parameters if name not in arguments}
    for argument, value in (arguments | absent).items():
        if argument in placed:
            continue
        parameter = tool.parameters.get(argument, default)
        name = parameter.name or argument
        fields[parameter.place].append(
            _Field(argument, name, value, parameter.style, parameter.explode)
        )
    return fields


def _given(fields: Iterable[_Field]) -> Iterator[_Field]:
    """Only JSON can say null. Anywhere else, a null is left out."""
    return (field for field in fields if field.value is not None and field.value is not _ABSENT)


def _filled(tool: ManifestSpec, arguments: JsonObject) -> str:
    names = tool.path_arguments()

    def escaped(placeholder: re.Match[str]) -> str:
        argument = names[placeholder[1]]
        value, parameter = arguments.get(argument), tool.parameters.get(argument)
        if value is None:
            raise ToolError(f"The argument {argument!r} is missing, and the url needs it.")
        field = _Field(argument, argument, value)
        if parameter is not None:
            field = field._replace(style=parameter.style, explode=parameter.explode)
        return ",".join(quote(item, safe="") for item in _items(field))

    path, mark, query = (tool.url or "").partition("#")[0].partition("?")
    segments = []
    for template in path.split("/"):
        segments.append(PLACEHOLDER.sub(escaped, template))
        # Servers and proxies drop these segments or step back over them, however they are escaped.
        if (found := PLACEHOLDER.search(template)) and unquote(segments[-1]) in ("", ".", ".."):
            raise ToolError(
                f"The argument {names[found[1]]!r} is part of the url's path, so it can't be "
                "empty, '.' or '..'."
            )
    return "/".join(segments) + mark + PLACEHOLDER.sub(escaped, query)


def _with_query(url: str, fields: list[_Field], secrets: dict[str, str]) -> str:
    own = parse_qsl(urlsplit(url).query, keep_blank_values=True)
    pairs = [*_pairs(fields, fixed=[*dict(own), *secrets]), *secrets.items()]
    if not pairs:
        return url
    return f"{url}{'&' if '?' in url else '?'}{urlencode(pairs, quote_via=quote)}"


def _header_value(field: _Field) -> str:
    value = ",".join(_items(field)).strip(" ")
    if value and not HEADER_VALUE.fullmatch(value):
        raise ToolError(
            f"The argument {field.argument!r} is sent as a header, so it must be one line of "
            "printable ASCII."
        )
    return value


def _cookie(field: _Field) -> str:
    return f"{field.name}={','.join(quote(item, safe=_COOKIE_SAFE) for item in _items(field))}"


def _body(tool: ManifestSpec, arguments: JsonObject, fields: list[_Field]) -> dict[str, Any]:
    if tool.body_format == "none" or (tool.body_arg and tool.body_arg not in arguments):
        return {}
    whole = arguments[tool.body_arg] if tool.body_arg else _object(fields)
    if tool.body_format == "json":
        return {"content": _json(whole).encode()}
    if tool.body_format == "text":
        return {"content": _text(whole).encode()}
    if not isinstance(whole, dict):
        raise ToolError(f"The argument {tool.body_arg!r} is sent as a form, so it is an object.")
    if tool.body_arg:
        fields = [_Field(name, name, value) for name, value in whole.items()]
    # OpenAPI has a multipart form carry an object as JSON. Other forms nest names in brackets.
    nested: Style = "json" if tool.body_format == "multipart" else "deepObject"
    pairs = _pairs(
        field._replace(style=nested) if field.style is None and _is_nested(field.value) else field
        for field in fields
    )
    if tool.body_format == "multipart":
        return {"files": [(name, (None, text.encode())) for name, text in pairs]}
    return {"content": urlencode(pairs).encode()}


def _object(fields: list[_Field]) -> JsonObject:
    owners = _owners(fields)
    for field in fields:
        if owners[field.name] != field.argument:
            raise _taken(field.argument)
    return {field.name: field.value for field in fields if field.value is not _ABSENT}


def _owners(fields: list[_Field]) -> dict[str, str | None]:
    """Rules are written about the manifest's name for a field, so only that argument sets it."""
    renamed = {field.name: field.argument for field in fields if field.name != field.argument}
    return {**{field.name: field.argument for field in fields}, **renamed}


def _is_nested(value: Json) -> bool:
    items = value if isinstance(value, list) else ()
    return isinstance(value, dict) or any(isinstance(item, dict | list) for item in items)


def _pairs(fields: Iterable[_Field], fixed: Iterable[str] = ()) -> list[tuple[str, str]]:
    """Names and values for a query or a form. No name comes from two sources."""
    fields = list(fields)
    owners = _owners(fields) | dict.fromkeys(fixed)
    pairs = []
    for field in _given(fields):
        for name, text in _spelled(field):
            if owners.setdefault(name, field.argument) != field.argument:
                raise _taken(field.argument)
            pairs.append((name, text))
    return pairs


def _spelled(field: _Field) -> Iterator[tuple[str, str]]:
    value, style = field.value, field.style or "form"
    explode = style == "form" if field.explode is None else field.explode
    if style == "deepObject":
        yield from _bracketed(field.name, value)
    elif style == "json" or not explode:
        if items := _items(field):
            yield field.name, _SEPARATORS.get(style, ",").join(items)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _repeated(name, item)
    else:
        yield from _repeated(field.name, value)


def _repeated(name: str, value: Json) -> Iterator[tuple[str, str]]:
    if _is_nested(value):
        yield from _bracketed(name, value)
    else:
        items = value if isinstance(value, list) else [value]
        yield from ((name, _text(item)) for item in items if item is not None)


def _bracketed(name: str, value: Json) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", item)
    elif value is not None:
        yield name, _text(value)


def _items(field: _Field) -> list[str]:
    """The parts of a value that is sent under one name, with a separator between them."""
    value = field.value
    if field.style == "json":
        return [json.dumps(value, separators=(",", ":"))]
    if isinstance(value, dict) and field.explode:
        return [f"{name}={_text(item)}" for name, item in value.items()]
    if isinstance(value, dict):
        return [_text(part) for pair in value.items() for part in pair]
    return [_text(item) for item in (value if isinstance(value, list) else [value])]


def _text(value: Json) -> str:
    # JSON Schema takes 7.0 for an integer, and a server that reads text doesn't.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else _json(value)


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def _taken(argument: str) -> ToolError:
    return ToolError(
        f"The argument {argument[:64]!r} would set a field that the manifest or another argument "
        "sets. Leave it out."
    )
