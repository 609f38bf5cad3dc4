"""The builder's form. Its fields follow from its own choices, so each request builds it anew."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from zoneinfo import available_timezones

from dashboard.core.pages.text import label
from dashboard.governance.builder.choices import Argument, Choices, Tool
from dashboard.governance.builder.rules import (
    COMPARISONS,
    COMPARISONS_FOR,
    LIST_COMPARISONS,
    ArgumentPath,
    Condition,
    Limit,
    Rule,
    Stage,
    Value,
)
from dashboard.governance.builder.sentences import period_in_words
from dashboard.governance.builder.typed import MOST_ROWS, Typed, text_of

_LONGEST_TEXT = 300
_MOST_LISTED = 100
_MOST_DIGITS = 15
_PERIODS = ("1h", "1d", "7d", "30d", "90d", "365d", "day", "month")
_DURATION = re.compile(r"([1-9][0-9]{0,3}(d|h|ms|m|s)){1,5}")
# A comma only ever separates thousands, so "1,50" is refused rather than read as 150.
_NUMBER = re.compile(r"-?[$€£¥]? ?([1-9][0-9]{0,2}(,[0-9]{3})+|[0-9]+|(?=\.))(\.[0-9]+)?")
_OUTCOMES = {"approval": "Ask for approval", "total": "Keep a running total", "refusal": "Refuse"}


@dataclass
class Field:
    """A text field or, with options, a choice. Each option is a value with its caption."""

    name: str
    label: str
    value: str
    options: Mapping[str, str] | None = None
    widget: str = "text"
    help: str = ""
    error: str = ""


@dataclass
class Row:
    """A condition, or a stage with its own condition."""

    name: str
    who: list[Field] = field(default_factory=list)
    test: list[Field] = field(default_factory=list)


class RuleForm:
    """`rule` is None until every field is in order."""

    def __init__(self, typed: Typed, choices: Choices) -> None:
        self._typed = typed
        self.fields: list[Field] = []
        tools = {name: label(name) for name in choices.tools}
        self.tool_field = self._choice("tool", "Tool", tools, "Choose a tool", is_required=True)
        self.tool: Tool | None = choices.tools.get(self.tool_field.value)
        self.tool_field.help = self.tool.description if self.tool else ""
        self._arguments = self.tool.arguments if self.tool else {}

        self.conditions = [Row(name) for name in typed.rows("condition") or ["condition-0"]]
        conditions = [self._condition(row, "Argument", "Every call") for row in self.conditions]

        self.outcome = self._choice("outcome", "What happens", _OUTCOMES)
        self.total: list[Field] = []
        limit = self._limit() if self.outcome.value == "total" else None
        self.asks = self.outcome.value == "approval"
        if self.total:
            over = {"block": "Refuse it", "require_approval": "Ask for approval"}
            self.total.append(self._choice("over", "If a call goes over", over))
            self.asks = self.total[-1].value != "block"

        self.stages = [Row(n) for n in typed.rows("stage") or ["stage-0"]] if self.asks else []
        stages = [self._stage(row, choices.roles) for row in self.stages]
        self.reason = self._text("reason", "Reason (optional)")
        self.reason.help = "Shown to approvers, or with a refusal."
        if limit is None:
            self.reason.help += " Left empty, they read the sentence below."

        self.rule = None
        if not any(each.error for each in self.fields):
            self.rule = Rule(
                self.tool_field.value,
                tuple(filter(None, conditions)),
                self.asks,
                () if stages == [Stage(None)] else tuple(stages),
                limit,
                self.reason.value,
            )

    @property
    def set_aside(self) -> list[tuple[str, str]]:
        """What was typed into fields that aren't shown now, kept in case they come back."""
        shown = {each.name for each in self.fields}
        return [(name, text) for name, text in self._typed.values.items() if name not in shown]

    @property
    def may_add_condition(self) -> bool:
        return len(self.conditions) < MOST_ROWS and bool(self.conditions[-1].test[0].value)

    @property
    def may_add_stage(self) -> bool:
        return len(self.stages) < MOST_ROWS

    def _text(self, name: str, caption: str, widget: str = "text") -> Field:
        made = Field(name, caption, self._typed.values.get(name, "").strip(), widget=widget)
        lines = made.value.splitlines()
        if any(len(line) > _LONGEST_TEXT for line in lines):
            made.error = f"This is too long. Use at most {_LONGEST_TEXT} characters."
        elif "\0" in made.value or (len(lines) > 1 and widget != "lines"):
            made.error = "This holds a line break or a control character. Type it again."
        self.fields.append(made)
        return made

    def _choice(
        self,
        name: str,
        caption: str,
        options: Mapping[str, str],
        blank: str | None = None,
        *,
        is_required: bool = False,
    ) -> Field:
        """With a `blank` option, a value that isn't offered stays in sight as a mistake.

        Without one it gives way to the first option, as when a comparison no longer fits.
        """
        value, error = self._typed.values.get(name, ""), ""
        if blank is None:
            value = value if value in options else next(iter(options))
        elif value and value not in options:
            options = {value: f"{value.removeprefix('args.')} (doesn't exist)", **options}
            error = "This doesn't exist here. Choose another."
        elif is_required and not value:
            error = f"{blank}."
        offered = options if blank is None else {"": blank, **options}
        self.fields.append(made := Field(name, caption, value, offered, "select", error=error))
        return made

    def _argument(
        self, name: str, caption: str, blank: str, among: Iterable[Argument]
    ) -> tuple[Field, Argument | None]:
        offered = {argument.key: argument for argument in among}
        made = self._choice(name, caption, {key: a.label for key, a in offered.items()}, blank)
        return made, offered.get(made.value)

    def _condition(self, row: Row, caption: str, blank: str) -> Condition | None:
        name, arguments = row.name, self._arguments.values()
        chosen, argument = self._argument(f"{name}-argument", caption, blank, arguments)
        row.test.append(chosen)
        if argument is None:
            return None
        comparisons = {key: COMPARISONS[key] for key in COMPARISONS_FOR[argument.kind]}
        comparison = self._choice(f"{name}-comparison", "Comparison", comparisons)
        typed, value = self._value(f"{name}-value", argument, comparison.value)
        row.test += [comparison, typed]
        only_if_given = False
        if not argument.is_required:
            options = {"match": "Count it as a match", "skip": "Don't count it"}
            row.test.append(self._choice(f"{name}-absent", "If a call leaves it out", options))
            only_if_given = row.test[-1].value == "skip"
        return Condition(
            argument.path, comparison.value, value, only_if_given, argument.may_be_text
        )

    def _value(self, name: str, argument: Argument, comparison: str) -> tuple[Field, Value]:
        if argument.kind == "number":
            return self._number(name, _in_currency("Value", argument))
        if argument.kind == "choice":
            values = {text_of(choice): choice for choice in argument.choices}
            made = self._choice(name, "Value", {t: t for t in values}, "Choose", is_required=True)
            return made, values.get(made.value, "")
        is_list = comparison in LIST_COMPARISONS
        made = self._text(name, *(("Values", "lines") if is_list else ("Value", "text")))
        made.help = f"{'One on each line. ' if is_list else ''}Capitals count."
        lines = tuple(dict.fromkeys(filter(None, map(str.strip, made.value.splitlines()))))
        if not lines:
            made.error = "Enter a value."
        elif len(lines) > _MOST_LISTED:
            made.error = f"This is too long. List at most {_MOST_LISTED} values."
        return made, lines if is_list else made.value

    def _number(self, name: str, caption: str) -> tuple[Field, Decimal]:
        made = self._text(name, caption, "number")
        if not made.value or not _NUMBER.fullmatch(made.value):
            made.error = "Enter a number, such as 50 or 12,000.50."
        elif len(re.sub(r"\D", "", made.value)) > _MOST_DIGITS:
            made.error = f"This is too long. Use at most {_MOST_DIGITS} digits."
        return made, Decimal(0 if made.error else re.sub(r"[^-.0-9]", "", made.value))

    def _stage(self, row: Row, roles: list[str]) -> Stage:
        name = row.name
        role = self._choice(f"{name}-role", "Role", {r: r for r in roles}, "Any approver")
        counts = {str(number): str(number) for number in range(1, 6)}
        if re.fullmatch(r"[1-9][0-9]{0,2}", typed := self._typed.values.get(f"{name}-quorum", "")):
            counts[typed] = typed
        people = self._choice(f"{name}-quorum", "How many people", counts, "The app's usual number")
        row.who += [role, people]
        quorum = int(people.value) if people.value in counts else None
        return Stage(role.value or None, quorum, self._condition(row, "Only if", "Always"))

    def _limit(self) -> Limit:
        arguments = self._arguments.values()
        numbers = (argument for argument in arguments if argument.kind == "number")
        adds, summed = self._argument("sum", "Add up", "The number of calls", numbers)
        each, by = self._argument("by", "For each", "All calls together", arguments)
        most, amount = self._number("max", _in_currency("Limit", summed))
        if summed and not summed.currency and "args.currency" in self._arguments:
            most.help = "Amounts aren't converted. Add a condition on Currency to keep them apart."
        if amount < 0 or (summed is None and amount != int(amount)):
            most.error = "Enter 0 or more." if summed else "Enter a whole number of calls."
        typed = self._typed.values.get("per", "")
        periods = [*_PERIODS, *([typed] if _is_duration(typed) else [])]
        in_words = {per: period_in_words(per).capitalize() for per in ("1d", *periods)}
        per = self._choice("per", "In", in_words)
        self.total = [adds, each, most, per]
        zone = "UTC"
        if per.value in ("day", "month"):
            self.total.append(self._choice("zone", "Time zone", _zones()))
            zone = self.total[-1].value
        return Limit(amount, per.value, _path(summed), _path(by), zone)


def _is_duration(text: str) -> bool:
    try:
        return bool(_DURATION.fullmatch(text) and period_in_words(text))
    except ValueError:
        return False


def _path(argument: Argument | None) -> ArgumentPath | None:
    return argument.path if argument else None


def _in_currency(caption: str, argument: Argument | None) -> str:
    return f"{caption} ({argument.currency})" if argument and argument.currency else caption


@cache
def _zones() -> dict[str, str]:
    return {name: name.replace("_", " ") for name in ("UTC", *sorted(available_timezones()))}
