"""Checks that an `http` tool's manifest describes a request that can be made."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from harnessweaver.spec.model.http import HEADER_NAME, PLACEHOLDER, RESERVED_HEADERS
from harnessweaver.spec.model.manifest import ManifestSpec
from harnessweaver.support.outbound import HEADER_VALUE
from harnessweaver.support.problems import KeyPath, suggest


def request_mistakes(tool: ManifestSpec) -> Iterator[tuple[KeyPath, str]]:
    """Each mistake, with the key of `spec` that holds it."""
    if mistake := address_mistake(tool.url or ""):
        yield ("url",), mistake
    for header, value in tool.headers.items():
        if not (HEADER_NAME.fullmatch(header) and HEADER_VALUE.fullmatch(value)):
            yield ("headers", header), "a header is a name and one line of printable ASCII"
    if tool.body_format == "none" and tool.body_arg:
        yield ("body_arg",), f"this {tool.method} has no body. Add `body: json`"
    if tool.body_format == "text" and not tool.body_arg:
        yield ("body",), "a text body is one argument. Name it in body_arg"
    for argument in tool.parameters:
        if mistake := _parameter_mistake(tool, argument):
            yield ("parameters", argument), mistake


def address_mistake(url: str) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return "this is not a valid url"
    if parts.scheme not in ("http", "https") or not parts.netloc:
        return "an http tool needs a url that starts with https:// or http://"
    if PLACEHOLDER.search(parts.netloc):
        return "an argument may not choose the host. Keep each {placeholder} in the path or query"
    return None


def unfilled_placeholder(tool: ManifestSpec) -> str | None:
    """A warning about a placeholder for which the schema offers the model no argument."""
    offered = tool.input_schema.get("properties")
    for placeholder, argument in tool.path_arguments().items():
        if isinstance(offered, dict) and argument not in offered:
            return (
                f"input_schema has no argument for {{{placeholder}}}.{suggest(argument, offered)}"
            )
    return None


def _parameter_mistake(tool: ManifestSpec, argument: str) -> str | None:
    parameter = tool.parameters[argument]
    name = parameter.name or argument
    fixed = {header.lower() for header in (*tool.headers, *tool.headers_env)}
    match parameter.place:
        case "path" if name not in PLACEHOLDER.findall(tool.url or ""):
            return f"the url has no {{{name}}}"
        case "header" | "cookie" if not HEADER_NAME.fullmatch(name):
            return f"{name!r} can't be the name of a {parameter.place}"
        case "header" if name.lower() in RESERVED_HEADERS | fixed:
            return f"an argument may not set the header {name}"
        case "body" if tool.body_format == "none":
            return f"this {tool.method} has no body. Add `body: json`"
        case "body" if tool.body_arg:
            return f"the whole body is the argument {tool.body_arg!r}, so it has no other field"
    return None
