"""A plugin: a namespace, and what it contributes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from harnessweaver.contract.base import DEFAULT_CONTRACT
from harnessweaver.plugins.decorators import (
    AdapterDef,
    Definition,
    MiddlewareDef,
    ProviderDef,
    RunnerDef,
    definition_of,
)
from harnessweaver.plugins.names import check_namespace, qualify
from harnessweaver.plugins.versions import check_range, parse_version

Kind: TypeAlias = Literal["provider", "middleware", "runner", "adapter"]


@dataclass(frozen=True)
class Contribution:
    kind: Kind
    name: str
    port: str | None = None
    item: Any = None


@dataclass(frozen=True)
class Plugin:
    namespace: str
    version: str
    contract: str = DEFAULT_CONTRACT
    providers: Sequence[Any] = ()
    middleware: Sequence[Any] = ()
    runners: Sequence[Any] = ()
    adapters: Sequence[Any] = ()
    profiles: Mapping[str, str] = field(default_factory=dict)
    templates: Mapping[str, str] = field(default_factory=dict)
    description: str | None = None

    def __post_init__(self) -> None:
        check_namespace(self.namespace)
        parse_version(self.version)
        check_range(self.contract)

    def contributions(self) -> list[Contribution]:
        """Every provider, middleware, runner and adapter, under its qualified name."""
        groups: list[tuple[Kind, type[Definition], Sequence[Any]]] = [
            ("provider", ProviderDef, self.providers),
            ("middleware", MiddlewareDef, self.middleware),
            ("runner", RunnerDef, self.runners),
            ("adapter", AdapterDef, self.adapters),
        ]
        found = []
        for kind, expected, items in groups:
            for item in items:
                definition = definition_of(item)
                if not isinstance(definition, expected):
                    raise TypeError(
                        f"Plugin {self.namespace!r} lists {item!r} as a {kind}, but it is not "
                        f"decorated with @{kind}."
                    )
                port = definition.port if isinstance(definition, ProviderDef) else None
                name = qualify(self.namespace, definition.name)
                found.append(Contribution(kind, name, port, item))
        return found
