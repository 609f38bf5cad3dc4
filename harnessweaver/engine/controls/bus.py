"""Runs a hook's chain of controls and combines their outcomes."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from harnessweaver.contract.enums import Band, HookPoint, TraceKind
from harnessweaver.contract.hooks import (
    Block,
    Continue,
    Escalate,
    HookEvent,
    Outcome,
    Retry,
    Suspend,
)
from harnessweaver.contract.running import HookResult
from harnessweaver.engine.state.halts import describe
from harnessweaver.engine.state.runstate import RunState
from harnessweaver.support.timeouts import TookTooLong, within

DEFAULT_TIMEOUT_SECONDS = 10.0

_STRENGTH: dict[type, int] = {Continue: 0, Retry: 1, Escalate: 2, Suspend: 3, Block: 4}
_CONTINUE = Continue()


@dataclass(frozen=True, slots=True)
class Link:
    """One control on one hook: middleware, a guard, or one of the runtime's own."""

    source: str
    band: Band
    handler: Callable[[Any, RunState], Awaitable[object]]
    fails_open: bool = False
    timeout: float = DEFAULT_TIMEOUT_SECONDS
    parallel: bool = False


@dataclass(frozen=True, slots=True)
class Fired(HookResult):
    band: Band | None = None
    # Every link that asked for a person, since each must be satisfied.
    suspensions: tuple[tuple[Link, Suspend], ...] = ()
    besides: Fired | None = None

    @property
    def once_approved(self) -> Fired:
        """What is left when a person has agreed: an approval settles no other objection."""
        return (self.besides or NO_OBJECTION) if self.suspensions else self


NO_OBJECTION = Fired(None, _CONTINUE)


async def fire(state: RunState, hook: HookPoint, event: HookEvent, links: Sequence[Link]) -> Fired:
    said: list[tuple[Link, Outcome]] = []
    early: dict[str, Outcome] = {}
    shared = event
    for position, link in enumerate(links):
        if link.parallel and link.source not in early:
            together = list(takewhile(lambda each: each.parallel, links[position:]))
            shared, early = event, await _ask_together(state, hook, together, event)
        outcome = early.get(link.source)
        # Two changes to the same content don't combine, so the later is made afresh.
        if outcome is None or (event is not shared and _modified(outcome)):
            outcome = await _ask(state, hook, link, event)
        if outcome is _CONTINUE:
            continue
        _trace(state, hook, link, outcome)
        if isinstance(outcome, Continue):
            event = outcome.modified or event
        elif isinstance(outcome, Block):
            return Fired(event, outcome, link.source, link.band)
        else:
            said.append((link, outcome))
    return _strongest(event, said)


def _strongest(event: HookEvent, said: list[tuple[Link, Outcome]]) -> Fired:
    if not said:
        return Fired(event, _CONTINUE)
    link, outcome = max(said, key=lambda pair: _STRENGTH[type(pair[1])])
    suspensions = tuple((link, each) for link, each in said if isinstance(each, Suspend))
    others = [pair for pair in said if not isinstance(pair[1], Suspend)]
    besides = _strongest(event, others) if suspensions and others else None
    return Fired(event, outcome, link.source, link.band, suspensions, besides)


def _modified(outcome: Outcome) -> bool:
    return isinstance(outcome, Continue) and outcome.modified is not None


async def _ask_together(
    state: RunState, hook: HookPoint, links: list[Link], event: HookEvent
) -> dict[str, Outcome]:
    outcomes = await asyncio.gather(*(_ask(state, hook, link, event) for link in links))
    return {link.source: outcome for link, outcome in zip(links, outcomes, strict=True)}


async def _ask(state: RunState, hook: HookPoint, link: Link, event: HookEvent) -> Outcome:
    try:
        return _checked(await within(link.timeout, link.handler(event, state)), event)
    except (Exception, SystemExit) as error:
        if isinstance(error, TookTooLong):
            code, reason = "middleware_timeout", f"gave no answer within {link.timeout:g} s"
        elif isinstance(error, InvalidReturn):
            code, reason = "middleware_error", str(error)
        else:
            code, reason = "middleware_error", f"raised {describe(error)}"
    reason = f"{link.source} {reason}"
    details = {"fail_mode": "open" if link.fails_open else "closed"}
    state.timeline.add(
        TraceKind.FAILURE, link.source, details, hook=hook, band=link.band, code=code, reason=reason
    )
    return _CONTINUE if link.fails_open else Block(reason, code)


class InvalidReturn(Exception):
    """A control returned something that its port doesn't allow."""


def _checked(outcome: Any, event: HookEvent) -> Outcome:
    if outcome is None:
        return _CONTINUE
    if type(outcome) not in _STRENGTH:
        raise InvalidReturn(f"returned a {type(outcome).__name__}, which is not an outcome")
    if not isinstance(outcome, Continue):
        objection: Outcome = outcome
        return objection
    if outcome.modified is None:
        return _CONTINUE
    if type(outcome.modified) is not type(event):
        raise InvalidReturn(f"replaced a {type(event).__name__} with something else")
    # `model_copy`, the usual way to modify an event, checks nothing.
    return Continue(event.model_validate(dict(outcome.modified)))


def _trace(state: RunState, hook: HookPoint, link: Link, outcome: Outcome) -> None:
    state.timeline.add(
        TraceKind.OUTCOME,
        link.source,
        hook=hook,
        band=link.band,
        outcome=type(outcome).__name__.lower(),
        modified=_modified(outcome),
        reason=getattr(outcome, "reason", None),
        code=getattr(outcome, "code", None),
    )
