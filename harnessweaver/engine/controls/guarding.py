"""Puts a guard on its stage's hook: which strings it sees, and what its proposal leads to."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from harnessweaver.contract.base import Json
from harnessweaver.contract.enums import GuardAction
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.guards import GuardResult
from harnessweaver.contract.hooks import (
    STAGE_HOOKS,
    Block,
    ContextEvent,
    Continue,
    Escalate,
    Outcome,
    Retry,
    Suspend,
)
from harnessweaver.contract.ports import Guardrail
from harnessweaver.engine.controls.bus import DEFAULT_TIMEOUT_SECONDS, InvalidReturn, Link
from harnessweaver.engine.controls.numbering import numbered
from harnessweaver.engine.controls.pieces import (
    Piece,
    for_each_piece,
    replace_pieces,
    sharing_the_loop,
)
from harnessweaver.engine.state import recording
from harnessweaver.engine.state.branches import current_place
from harnessweaver.engine.state.placeholders import Placeholders
from harnessweaver.engine.state.runstate import RunState
from harnessweaver.spec.model.sections import GuardItem
from harnessweaver.support.jsonsafe import clean_text, digest_of, to_json

_SLOW_TIMEOUT_SECONDS = 60.0
_ALLOW = GuardResult.allow()
_SEVERITY = (
    GuardAction.LOG_ONLY,
    GuardAction.REDACT,
    GuardAction.REPAIR,
    GuardAction.ESCALATE,
    GuardAction.REQUIRE_APPROVAL,
    GuardAction.BLOCK,
)
# Where each stage's content sits in its event.
_CONTENT_PATHS = {
    "input": ("input",),
    "output": ("output",),
    "tool_result": ("result", "output"),
    "stream": ("chunk", "delta"),
}


@dataclass(frozen=True, slots=True)
class Verdict:
    action: GuardAction
    reason: str
    redacted: Json


@dataclass(frozen=True, slots=True)
class Guard:
    source: str
    stage: str
    item: GuardItem
    provider: Guardrail
    deterministic: bool
    slow: bool

    @property
    def enforces(self) -> bool:
        harmless = (GuardAction.ALLOW, GuardAction.LOG_ONLY)
        return self.item.mode == "enforce" and self.item.action not in harmless

    @property
    def fingerprint(self) -> str:
        """Equal for guards that would propose the same about any text."""
        return digest_of(to_json([self.item.use, self.item.settings]))

    @property
    def timeout(self) -> float:
        if self.item.timeout is not None:
            return self.item.timeout.total_seconds()
        return _SLOW_TIMEOUT_SECONDS if self.slow else DEFAULT_TIMEOUT_SECONDS

    def link(self, *, event_of: str | None = None) -> Link:
        """`event_of` names another stage, in whose kind of event the content will come."""
        stage = event_of or self.stage
        return Link(
            self.source,
            self.item.band,
            self._on_context if stage == "context" else partial(self._on_content, stage),
            fails_open=self.item.fail_mode == "open" or self.item.mode == "log_only",
            timeout=self.timeout,
            parallel=self.item.parallel,
        )

    async def check(self, piece: Piece, env: Envelope) -> GuardResult:
        """A built-in guard may read keys and numbers too. The port itself gives only strings."""
        provider: Any = self.provider
        result: object
        if piece.is_number:
            if not hasattr(type(provider), "check_number"):
                return _ALLOW
            result = await provider.check_number(piece.text, *piece.keys)
        elif piece.keys and hasattr(type(provider), "check_under_keys"):
            result = await provider.check_under_keys(piece.text, piece.keys)
        else:
            result = await provider.check(piece.text, env)
        if not isinstance(result, GuardResult):
            raise InvalidReturn(f"returned a {type(result).__name__}, which is not a GuardResult")
        return result

    def action_on(self, result: GuardResult) -> GuardAction:
        if result.action == GuardAction.ALLOW:
            return result.action
        action = self.item.action or result.action
        # Asked to redact what the guard can only point at: the content must not pass.
        if action == GuardAction.REDACT and result.content is None:
            return GuardAction.BLOCK
        return action

    async def judge(self, value: Json, state: RunState) -> Verdict | None:
        """Check every piece of a value. None means that it may pass as it is."""
        place = current_place()
        fired = await self._proposals(value, state, place)
        if not fired:
            return None
        worst = max(fired.values(), key=lambda result: _SEVERITY.index(self.action_on(result)))
        action = self.action_on(worst)
        reason = worst.reason or f"{self.source} fired"
        kinds = sorted({found.type for result in fired.values() for found in result.findings})
        state.timeline.note(
            "guard_fired" if self.item.mode == "enforce" else "guard_shadow",
            {"guard": self.source, "action": action.value, "findings": kinds},
            source=self.source,
            hook=STAGE_HOOKS.get(self.stage),
            band=self.item.band,
            reason=reason,
        )
        if not self.enforces or action == GuardAction.LOG_ONLY:
            return None
        is_reversible = self.item.reversible and action == GuardAction.REDACT

        async def clean(placeholders: Placeholders | None) -> dict[Piece, str]:
            return {
                piece: _cleaned(piece, result, placeholders)
                async for piece, result in sharing_the_loop(fired.items())
            }

        cleaned = await (state.placeholders.assigning(clean) if is_reversible else clean(None))
        if self.stage == "output" and action in (GuardAction.REDACT, GuardAction.BLOCK):
            state.output.withhold({piece.text: instead for piece, instead in cleaned.items()})
        if action in (GuardAction.REDACT, GuardAction.BLOCK) and state.is_recorded:
            found = [each.model_dump(include={"type", "private"}) for each in worst.findings[:1]]
            content = None if worst.content is None else ""
            proposal = {
                "action": worst.action,
                "reason": reason,
                "findings": found,
                "content": content,
            }
            about = {"place": place, "stage": self.stage, "guard": self.fingerprint}
            recording.keep(state, "guard", {**about, "source": self.source, "proposal": proposal})
        redacted = replace_pieces(value, cleaned)
        if is_reversible:
            # A value may come again where nothing around it tells the guard what it is.
            redacted = await state.placeholders.conceal(redacted)
        return Verdict(action, reason, redacted)

    async def _proposals(
        self, value: Json, state: RunState, place: str
    ) -> dict[Piece, GuardResult]:
        """For each piece that the guard objects to."""
        rehearsal = state.rehearsal
        recorded = rehearsal.proposal(place, self.stage, self.fingerprint) if rehearsal else None
        results = {}
        # In a replay, context and a handler's own text are made afresh, and so are still raw.
        if recorded is None or self.stage == "context" or self.deterministic:
            results = await for_each_piece(value, lambda piece: self.check(piece, state.env))
        fired = {piece: result for piece, result in results.items() if self._objects(result)}
        if recorded and self.stage != "context" and not fired and self._objects(recorded):
            # The text is already as the guard left it, so the proposal applies to no string.
            fired[Piece("")] = recorded
        findings = [f for each in (*results.values(), recorded) if each for f in each.findings]
        if self.item.mode == "enforce" and any(found.private for found in findings):
            state.label(private=True)
        return fired

    def _objects(self, result: GuardResult) -> bool:
        return self.action_on(result) != GuardAction.ALLOW

    async def _on_content(self, stage: str, event: Any, state: RunState) -> Outcome | None:
        path = _CONTENT_PATHS[stage]
        holder = getattr(event, path[0]) if len(path) > 1 else event
        verdict = await self.judge(getattr(holder, path[-1]), state)
        if verdict is None:
            return None
        if verdict.action != GuardAction.REDACT:
            return _objection(verdict, self.item)
        modified = holder.model_copy(update={path[-1]: verdict.redacted})
        return Continue(event.model_copy(update={path[0]: modified}) if path[1:] else modified)

    async def _on_context(self, event: ContextEvent, state: RunState) -> Outcome | None:
        kept = []
        for item in event.items:
            verdict = await self.judge([item.content, item.metadata], state)
            if verdict is None:
                kept.append(item)
            elif verdict.action == GuardAction.REDACT:
                content, metadata = verdict.redacted
                kept.append(item.model_copy(update={"content": content, "metadata": metadata}))
            elif verdict.action == GuardAction.BLOCK:
                state.timeline.note(
                    "context_dropped", {"id": item.id}, source=self.source, reason=verdict.reason
                )
            else:
                return _objection(verdict, self.item)
        if tuple(kept) == event.items:
            return None
        return Continue(event.model_copy(update={"items": tuple(kept)}))


def _cleaned(piece: Piece, result: GuardResult, placeholders: Placeholders | None) -> str:
    if result.content is None:
        return "[REMOVED]"
    if placeholders is None:
        return clean_text(result.content)
    return clean_text(numbered(piece.text, result, placeholders))


def _objection(verdict: Verdict, item: GuardItem) -> Outcome:
    match verdict.action:
        case GuardAction.REPAIR:
            return Retry(verdict.reason)
        case GuardAction.ESCALATE:
            return Escalate(verdict.reason)
        case GuardAction.REQUIRE_APPROVAL:
            return Suspend(verdict.reason, stages=item.stages)
        case _:
            return Block(verdict.reason, "guard_blocked")
