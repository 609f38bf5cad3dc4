"""Finds a document's operations, names them, and describes each as an `http` tool."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from harnessweaver.cli.openapi import model
from harnessweaver.cli.openapi.document import Document
from harnessweaver.cli.openapi.request import Access, Layout
from harnessweaver.cli.openapi.schemas import Schemas
from harnessweaver.cli.tool_sources import LONGEST_NAME, Broken, Draft, Imported, safe_name
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.tools import ToolSpec
from harnessweaver.spec.checks.httptools import address_mistake, request_mistakes
from harnessweaver.spec.model.http import PLACEHOLDER
from harnessweaver.spec.model.manifest import ManifestSpec
from harnessweaver.support.problems import Problem, located
from harnessweaver.support.schemas import Schema

# As YAML it grows, and a manifest's file may have 1 MB.
_MAX_DEFINITION_CHARACTERS = 300_000
_HASH_DIGITS = 6


class _Route(NamedTuple):
    method: str
    path: str
    item: model.PathItem
    operation: Json

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def operation_id(self) -> str:
        given = self.operation.get("operationId") if isinstance(self.operation, dict) else None
        return "" if given is None else str(given).strip()


def from_openapi(path: Path, access: Access, prefix: str) -> list[Draft]:
    api = _Api(Document(path), access)
    routes = list(api.routes())
    names = _names(routes, room=LONGEST_NAME - len(prefix))
    return [
        Draft(name, partial(api.describe, route), aliases=(route.operation_id, str(route)))
        for name, route in zip(names, routes, strict=True)
    ]


def request_changes(imported: Imported, reviewed: ManifestSpec) -> JsonObject:
    """The fields in which an operation's request now differs from its reviewed manifest's.

    The address, the headers and the secrets that the manifest's owner chose are kept.
    """
    fields = dict(imported.transport)
    if imported.path_at_server and (reviewed.url or "").endswith(imported.path_at_server):
        del fields["url"]
    for key in fields.keys() & {"headers", "headers_env", "query_env"}:
        fields[key] = getattr(reviewed, key) | (fields[key] or {})
    wanted = _as_spec(fields)
    return {key: fields[key] for key in fields if getattr(wanted, key) != getattr(reviewed, key)}


def _as_spec(fields: JsonObject) -> ManifestSpec:
    return ManifestSpec.model_validate({k: v for k, v in fields.items() if v is not None})


def _names(routes: list[_Route], room: int) -> list[str]:
    """A name that is shared or too long gains a hash of its route, which no other change moves."""
    plain = [
        safe_name(route.operation_id)
        if re.search("[A-Za-z0-9]", route.operation_id)
        else "_".join(re.findall("[A-Za-z0-9]+", f"{route.method.lower()} {route.path}"))
        for route in routes
    ]
    # Some file systems don't tell upper case from lower.
    uses = Counter(name.lower() for name in plain)
    return [
        name
        if uses[name.lower()] == 1 and len(name) <= room
        else f"{name[: room - _HASH_DIGITS - 1]}_{_hash(route)}"
        for name, route in zip(plain, routes, strict=True)
    ]


def _hash(route: _Route) -> str:
    return hashlib.sha256(str(route).encode()).hexdigest()[:_HASH_DIGITS]


class _Api:
    def __init__(self, document: Document, access: Access) -> None:
        self._document = document
        self._access = access
        self._schemas = Schemas(document)
        with located(Problem("", document.name)):
            self._api = document.read(model.Api, document.root)

    def routes(self) -> Iterator[_Route]:
        for path, given in self._api.paths.items():
            if path.startswith("x-"):
                continue
            with located(Problem("", self._document.name, key=path)):
                item = self._document.read(model.PathItem, given)
            for method, operation in (item.model_extra or {}).items():
                if method.lower() in model.METHODS:
                    with located(Problem("", self._document.name, key=f"{method} {path}")):
                        found = self._document.resolved(operation)
                    yield _Route(method.upper(), path, item, found)

    def describe(self, route: _Route, name: str) -> Imported:
        try:
            operation = self._document.read(model.Operation, route.operation)
        except SpecError as error:
            raise Broken(f"{route}: {error}") from None
        # Without an address no operation can be imported, so that stops the command.
        address = self._address(operation.servers or route.item.servers or self._api.servers)
        try:
            return self._tool(route, operation, address, name)
        except SpecError as error:
            raise Broken(f"{route}: {error}") from None

    def _tool(self, route: _Route, operation: model.Operation, address: str, name: str) -> Imported:
        # Some documents add a fragment to tell apart the operations that share a path.
        path = "/" + route.path.partition("#")[0].removeprefix("/")
        layout = self._layout(route, operation, path)
        schema, is_whole = self._schemas.bundled(layout.input_schema)
        Schema(schema)
        texts = dict.fromkeys(text.strip() for text in (operation.summary, operation.description))
        description = "\n\n".join(filter(None, texts)) or str(route)
        if len(description) + len(json.dumps(schema)) > _MAX_DEFINITION_CHARACTERS:
            raise SpecError(f"Its definition is over {_MAX_DEFINITION_CHARACTERS:,} characters.")
        transport: JsonObject = {"transport": "http", "method": route.method, "url": address + path}
        transport |= {key: layout.fields.get(key) or None for key in Layout.FIELDS}
        secrets = {"headers_env": self._access.headers_env, "query_env": self._access.query_env}
        transport |= {key: value for key, value in secrets.items() if value}
        for _, mistake in request_mistakes(_as_spec(transport)):
            raise SpecError(f"{mistake[0].upper()}{mistake[1:]}.")
        rules: JsonObject = {"egress": [urlsplit(address).hostname]}
        if route.method == "GET":
            rules |= {"side_effect": "read", "risk": "low"}
        notes = list(self._missing_credentials(operation))
        if not is_whole:
            notes.append("The schema is too large to copy whole, so its deepest parts are open.")
        tool = ToolSpec(name=name, description=description, input_schema=schema)
        return Imported(tool, transport, rules, notes, None if self._access.base_url else path)

    def _layout(self, route: _Route, operation: model.Operation, path: str) -> Layout:
        read, layout = self._document.read, Layout(route.method, self._schemas)
        listed = [*route.item.parameters, *operation.parameters]
        parameters = [read(model.Parameter, each, "parameter") for each in listed]
        layout.add_parameters(path, parameters, self._access)
        layout.add_body(read(model.RequestBody, operation.request_body, "requestBody"))
        if accepted := self._json_among_others(operation):
            layout.fields["headers"]["Accept"] = accepted
        return layout

    def _json_among_others(self, operation: model.Operation) -> str | None:
        """The media type to ask for, where the server might otherwise answer in XML or the like."""
        for status, response in operation.responses.items():
            content = response.get("content") if isinstance(response, dict) else None
            if status.startswith("2") and isinstance(content, dict) and len(content) > 1:
                return "application/json" if "application/json" in content else None
        return None

    def _address(self, servers: list[model.Server]) -> str:
        if self._access.base_url:
            return self._access.base_url.rstrip("/")
        for server in servers:
            url = server.url.strip()
            for name, variable in server.variables.items():
                if variable.default is not None:
                    url = url.replace(f"{{{name}}}", variable.default)
            if not (PLACEHOLDER.search(url) or address_mistake(url)):
                return url.rstrip("/")
        given = f"only {servers[0].url}" if servers else "no server"
        raise SpecError(
            f"{self._document.name} names {given}, which is no full address. "
            "Give one, as in --base-url https://api.example.com/v1."
        )

    def _missing_credentials(self, operation: model.Operation) -> Iterator[str]:
        """Any one of an operation's `security` entries is enough, with all that it names."""
        entries = self._api.security if operation.security is None else operation.security
        known = self._api.components.security_schemes
        missing = [
            [
                scheme
                for name in entry
                for scheme in [self._document.read(model.SecurityScheme, known.get(name), name)]
                if not self._access.supplies(scheme.place, scheme.name)
            ]
            for entry in entries
        ]
        for scheme in min(missing, key=len, default=[]):
            flag = "--query-env" if scheme.place == "query" else "--header-env"
            name = "Cookie" if scheme.place == "cookie" else scheme.name
            yield f"The API needs credentials. Import again with --update {flag} {name}=VARIABLE."
