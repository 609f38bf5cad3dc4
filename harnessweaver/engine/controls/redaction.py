"""Redacts what is kept for people to read: arguments on the timeline, and captured content."""

from collections.abc import Sequence

from harnessweaver.contract.base import Json
from harnessweaver.contract.enums import GuardAction
from harnessweaver.contract.envelope import Envelope
from harnessweaver.engine.controls.components import Components
from harnessweaver.engine.controls.guarding import Guard
from harnessweaver.engine.controls.pieces import Piece, for_each_piece, replace_pieces
from harnessweaver.engine.state.halts import describe
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.model.sections import GuardItem
from harnessweaver.support.jsonsafe import clean_text
from harnessweaver.support.timeouts import within

# These apply whether or not the spec names them.
_ALWAYS = ("secrets.scan", "pii.regex")


def builtin_guard(spec: EffectiveSpec, components: Components, use: str) -> Guard:
    """One of the built-in pattern guards, with its default settings, set to redact."""
    item = GuardItem(use=use, action=GuardAction.REDACT)
    provider = components.get(spec, "Guardrail", item)
    return Guard(use, "", item, provider, deterministic=True, slow=False)


def redactors(spec: EffectiveSpec, components: Components, guards: Sequence[Guard]) -> list[Guard]:
    """The guards that are safe to run once more, each provider once."""
    always = [builtin_guard(spec, components, use) for use in _ALWAYS]
    chosen: dict[int, Guard] = {}
    for guard in (*always, *guards):
        if guard.deterministic and guard.enforces:
            chosen.setdefault(id(guard.provider), guard)
    return list(chosen.values())


async def redact(value: Json, guards: Sequence[Guard], env: Envelope) -> Json:
    cleaned = await for_each_piece(value, lambda piece: _redact_piece(piece, guards, env))
    changed = {piece: text for piece, text in cleaned.items() if text != piece.text}
    return replace_pieces(value, changed)


async def passed_by(text: str, guards: Sequence[Guard], env: Envelope) -> str:
    """Redacted, or removed whole if a guard objects to it in any other way."""
    return await _redact_piece(Piece(text), guards, env, removes=True)


async def _redact_piece(
    piece: Piece, guards: Sequence[Guard], env: Envelope, *, removes: bool = False
) -> str:
    try:
        for guard in guards:
            result = await within(guard.timeout, guard.check(piece, env))
            if (action := guard.action_on(result)) == GuardAction.REDACT:
                piece = Piece(clean_text(result.content or ""), piece.keys)
            elif removes and action not in (GuardAction.ALLOW, GuardAction.LOG_ONLY):
                return "[REMOVED]"
    except Exception as error:
        describe(error)
        return "[REMOVED]"
    return piece.text
