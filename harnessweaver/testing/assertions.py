"""Assertions about what a run did, and about what it gave away."""

import json
import logging
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from harnessweaver.contract.enums import HookPoint, TraceKind
from harnessweaver.contract.runs import RunResult, TraceEvent


@dataclass(frozen=True)
class Step:
    fields: Mapping[str, Any]

    def matches(self, event: TraceEvent) -> bool:
        actual = {**event.details, **dict(event)}
        return all(actual.get(name) == value for name, value in self.fields.items())

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.fields.items())


def step(hook: HookPoint | str | None = None, **fields: Any) -> Step:
    """A trace event with these fields (source, outcome, code, band...) or details (tool...)."""
    wanted = {"hook": None if hook is None else HookPoint(hook), **fields}
    given = {name: value for name, value in wanted.items() if value is not None}
    if not given.keys() - {"hook"}:
        given["kind"] = TraceKind.HOOK
    return Step(given)


def assert_trace(
    result: RunResult | Sequence[TraceEvent],
    *hooks_or_steps: HookPoint | str | Step,
    exact: bool = False,
) -> None:
    """The trace has these, in this order. With `exact`, no other hook fired."""
    __tracebackhide__ = True
    trace = _events(result)
    named: list[HookPoint] = []
    remaining = iter(trace)
    for number, item in enumerate(hooks_or_steps, 1):
        wanted = item if isinstance(item, Step) else step(item)
        found = next(filter(wanted.matches, remaining), None)
        if found is None:
            raise AssertionError(_with_trace(f"Step {number} is missing: {wanted}.", trace))
        # An event from a control also shows that its hook fired. It isn't listed again if that hook
        # is already the last one.
        if found.hook and (found.kind == TraceKind.HOOK or named[-1:] != [found.hook]):
            named.append(found.hook)
    if exact and hooks_fired(trace) != named:
        raise AssertionError(_with_trace(f"Hooks besides {', '.join(named)} fired.", trace))


def hooks_fired(trace: RunResult | Sequence[TraceEvent]) -> list[HookPoint]:
    """The hooks that fired, in order."""
    return [event.hook for event in _events(trace) if event.hook and event.kind == TraceKind.HOOK]


def render_trace(trace: RunResult | Sequence[TraceEvent]) -> str:
    """The trace as text, with a line for each event."""
    rows = ((e.kind, e.hook, e.source, e.outcome, e.code) for e in _events(trace))
    return "\n".join(" ".join(filter(None, row)) for row in rows)


def _events(trace: RunResult | Sequence[TraceEvent]) -> Sequence[TraceEvent]:
    return trace.trace if isinstance(trace, RunResult) else trace


def _with_trace(problem: str, trace: Sequence[TraceEvent]) -> str:
    return f"{problem} The trace:\n{textwrap.indent(render_trace(trace), '  ')}"


def assert_no_content(where: object, *values: object) -> None:
    """None of the values appears in `where`.

    That may be a RunResult (its trace and error, not its output), trace events, log records,
    pytest's `caplog`, spans, text, or any nesting of them.
    """
    __tracebackhide__ = True
    if not values:
        raise TypeError("assert_no_content needs at least one value to look for.")
    texts = list(_texts(where))
    for value in map(str, values):
        escaped = json.dumps(value)[1:-1]
        for text in texts:
            if value in text or escaped in text:
                raise AssertionError(f"{value!r} leaked, in: {text[:500]!r}")


def _texts(where: Any) -> Iterator[str]:
    if isinstance(where, str | bytes):
        yield where if isinstance(where, str) else where.decode(errors="replace")
    elif isinstance(where, RunResult):
        yield from _texts([where.trace, where.error])
    elif isinstance(where, logging.LogRecord):
        yield logging.Formatter().format(where)
        yield from _texts(list(vars(where).values()))
    elif isinstance(where, BaseException):
        yield f"{where} {vars(where)}"
    elif isinstance(where, Mapping):
        yield from _texts(list(where.items()))
    elif isinstance(where, BaseModel | Iterable):
        for item in where:
            yield from _texts(item)
    elif hasattr(where, "records"):
        yield from _texts(where.records)
    elif hasattr(where, "get_finished_spans"):
        yield from _texts(where.get_finished_spans())
    else:
        yield where.to_json() if hasattr(where, "to_json") else str(where)
