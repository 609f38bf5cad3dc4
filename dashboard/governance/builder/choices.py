"""The tools, arguments and roles that the builder offers."""

from collections.abc import Iterator
from dataclasses import dataclass

from dashboard.core.pages.text import label
from dashboard.governance.builder.rules import ArgumentPath, Kind
from dashboard.governance.builder.writing import argument_source
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.spec.checks.surroundings import Surroundings
from harnessweaver.support.money import currency_of
from harnessweaver.support.schema_fields import SchemaField

_DEEPEST = 3


@dataclass(frozen=True, slots=True)
class Argument:
    path: ArgumentPath
    kind: Kind
    is_required: bool
    choices: tuple[Json, ...] = ()
    currency: str | None = None
    may_be_text: bool = False

    @property
    def key(self) -> str:
        """Its value in a form. It is only ever looked up, so a form can't send CEL through it."""
        return argument_source(self.path)

    @property
    def label(self) -> str:
        return argument_label(self.path)


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema: JsonObject
    arguments: dict[str, Argument]

    def currency_of(self, path: ArgumentPath | None) -> str | None:
        argument = self.arguments.get(argument_source(path or ()))
        return argument.currency if argument else None


@dataclass(frozen=True, slots=True)
class Choices:
    tools: dict[str, Tool]
    roles: list[str]

    @classmethod
    def among(cls, around: Surroundings) -> "Choices":
        tools: dict[str, Tool] = {}
        # Those that change something come first, since rules are mostly about them.
        for known in sorted(around.tools, key=lambda t: (not t.info.side_effect.writes, t.name)):
            found = _arguments_in(SchemaField.of(known.input_schema), ())
            arguments = {argument.key: argument for argument in found}
            tools.setdefault(
                known.name, Tool(known.name, known.description, known.input_schema, arguments)
            )
        return cls(tools, list(around.roles or ()))


def argument_label(path: ArgumentPath) -> str:
    return " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} ".join(map(label, path))


def _arguments_in(owner: SchemaField, above: ArgumentPath) -> Iterator[Argument]:
    """Lists and values of unknown type are left to the text editor."""
    for name, field in owner.fields.items():
        path, types, is_required = (*above, name), field.types, field.is_required
        currency = currency_of(name, {}, owner.schema)
        if types == {"boolean"}:
            yield Argument(path, "choice", is_required, (True, False))
        elif types == {"string"} and field.choices:
            yield Argument(path, "choice", is_required, field.choices)
        elif types == {"number"}:
            yield Argument(path, "number", is_required, currency=currency)
        elif types == {"number", "string"} or (types == {"string"} and _is_amount(name, owner)):
            yield Argument(path, "number", is_required, currency=currency, may_be_text=True)
        elif types == {"string"}:
            yield Argument(path, "text", is_required)
        elif len(path) < _DEEPEST:
            yield from _arguments_in(field, path)


def _is_amount(name: str, owner: SchemaField) -> bool:
    """It would have a currency if the call gave one."""
    return currency_of(name, {"currency": "USD"}, owner.schema) is not None
