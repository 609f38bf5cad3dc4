"""The `presidio.pii` guard."""

import asyncio
import re
from typing import Any, Literal, TypeAlias, get_args

from pydantic import Field, field_validator

from harnessweaver import Envelope, GuardAction, GuardResult, provider
from harnessweaver.contract.base import Frozen
from harnessweaver.providers.builtin.guards.base import Span, merge_overlaps, redaction
from harnessweaver.providers.builtin.guards.folding import PLAIN, Folded
from harnessweaver.providers.builtin.guards.pii.guard import Entity, PiiConfig, PiiGuard
from harnessweaver.providers.presidio.analyzer import find_names

Name: TypeAlias = Literal["PERSON", "LOCATION", "ORGANIZATION", "NRP", "DATE_TIME"]

_PRESIDIO_SPELLINGS = {
    "EMAIL_ADDRESS": "EMAIL",
    "PHONE_NUMBER": "PHONE",
    "US_SSN": "SSN",
    "IBAN_CODE": "IBAN",
}
_ENTITY_NAME = re.compile(rf"\W*(?:{'|'.join((*get_args(Name), *get_args(Entity)))})\W*")


class PresidioConfig(Frozen):
    entities: tuple[Literal[Name, Entity], ...] = Field(
        default=("PERSON", "LOCATION", *get_args(Entity)), min_length=1
    )
    replacement: str = "[{entity}]"
    model: str = "en_core_web_sm"
    score_threshold: float = Field(default=0.5, ge=0, le=1)

    @field_validator("entities", mode="before")
    @classmethod
    def _accept_presidio_spellings(cls, entities: Any) -> Any:
        if not isinstance(entities, list | tuple):
            return entities
        return [_PRESIDIO_SPELLINGS.get(str(entity), entity) for entity in entities]


@provider(
    port="Guardrail", name="pii", config=PresidioConfig, deterministic=True, latency_class="slow"
)
class PresidioGuard:
    """Redacts names and places with Presidio, and data that has a shape as `pii.regex` does."""

    def __init__(self, config: PresidioConfig) -> None:
        self._config = config
        self._names: list[str] = [name for name in config.entities if name in get_args(Name)]
        self._shaped = PiiGuard(PiiConfig(replacement=config.replacement))

    async def check(self, content: str, env: Envelope) -> GuardResult:
        spans = await asyncio.to_thread(self._spans, content)
        if not spans:
            return GuardResult.allow()
        return redaction(
            content, spans, self._config.replacement, action=GuardAction.REDACT, private=True
        )

    def _spans(self, text: str) -> list[Span]:
        config = self._config
        spans = [span for span in self._shaped.spans(text) if span.type in config.entities]
        if self._names:
            view = Folded(text, PLAIN)
            spans += (
                span._replace(start=view.start_of(span.start), end=view.end_of(span.end))
                for span in find_names(view.text, self._names, config.model, config.score_threshold)
                # The model takes the [PERSON] of an earlier redaction for a name.
                if not _ENTITY_NAME.fullmatch(view.text, span.start, span.end)
            )
        return merge_overlaps(spans)
