"""What the builder's fields hold, as text by name, and the buttons that rearrange its rows."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal

from dashboard.governance.builder.rules import Condition, Rule, Value
from dashboard.governance.builder.writing import argument_source
from harnessweaver.contract.stages import MAX_STAGES

MOST_ROWS = MAX_STAGES

_OF_ROW = re.compile(r"(condition|stage)-(1?[0-9])-(argument|comparison|value|absent|role|quorum)")
_OF_RULE = ("tool", "outcome", "reason", "sum", "by", "max", "per", "zone", "over")
_COMMAND = re.compile(r"(add|remove|raise)-(condition|stage)(?:-(1?[0-9]))?")


@dataclass(frozen=True, slots=True)
class Typed:
    values: dict[str, str]

    @classmethod
    def sent(cls, data: Mapping[str, object]) -> "Typed":
        return cls({n: str(data[n]) for n in data if n in _OF_RULE or _OF_ROW.fullmatch(n)})

    @classmethod
    def of(cls, rule: Rule) -> "Typed":
        outcome = "total" if rule.limit else "approval" if rule.asks else "refusal"
        values = {"tool": rule.tool, "outcome": outcome, "reason": rule.reason}
        for number, condition in enumerate(rule.conditions):
            values.update(_of_condition(f"condition-{number}", condition))
        for number, stage in enumerate(rule.stages):
            values[f"stage-{number}-role"] = stage.role or ""
            values[f"stage-{number}-quorum"] = str(stage.quorum or "")
            if stage.condition:
                values.update(_of_condition(f"stage-{number}", stage.condition))
        if limit := rule.limit:
            values |= {
                "sum": argument_source(limit.sum) if limit.sum else "",
                "by": argument_source(limit.by) if limit.by else "",
                "max": text_of(limit.max),
                "per": limit.per,
                "zone": limit.zone,
                "over": "require_approval" if rule.asks else "block",
            }
        return cls(values)

    def rows(self, kind: str) -> list[str]:
        """The names of the conditions or the stages, in order."""
        found = (_OF_ROW.fullmatch(name) for name in self.values)
        numbers = {int(row[2]) for row in found if row and row[1] == kind}
        return [f"{kind}-{number}" for number in sorted(numbers)]

    def after(self, command: str) -> tuple["Typed", str | None]:
        """The values once a button has done its work, and the field that should have the focus."""
        if (asked := _COMMAND.fullmatch(command)) is None:
            return self, None
        verb, kind, at = asked[1], asked[2], int(asked[3] or 0)
        first = "role" if kind == "stage" else "argument"
        values, rows = dict(self.values), []
        for row in self.rows(kind):
            names = [name for name in values if name.startswith(f"{row}-")]
            rows.append({name.removeprefix(f"{row}-"): values.pop(name) for name in names})
        if verb == "add":
            rows = [*rows, {first: ""}][:MOST_ROWS]
            at = len(rows) - 1
        elif verb == "remove":
            del rows[at : at + 1]
            at = max(at - 1, 0)
        elif 0 < at < len(rows):
            at -= 1
            rows[at], rows[at + 1] = rows[at + 1], rows[at]
        for number, fields in enumerate(rows):
            values |= {f"{kind}-{number}-{name}": text for name, text in fields.items()}
        return Typed(values), f"{kind}-{at}-{first}"


def text_of(value: Value) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, Decimal):
        return f"{value:,f}"
    return "\n".join(value) if isinstance(value, tuple) else value


def _of_condition(row: str, condition: Condition) -> Iterator[tuple[str, str]]:
    yield f"{row}-argument", argument_source(condition.argument)
    yield f"{row}-comparison", condition.comparison
    yield f"{row}-value", text_of(condition.value)
    yield f"{row}-absent", "skip" if condition.only_if_given else "match"
