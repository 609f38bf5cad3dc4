"""The `presidio.pii` guard."""

import re
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias, get_args

from pydantic import Field, field_validator

from harnessweaver import provider
from harnessweaver.kit import Frozen
from harnessweaver.providers.builtin import PiiDetectorGuard, PiiEntity, Span
from harnessweaver.providers.presidio.analyzer import find_names, pieces

Name: TypeAlias = Literal["PERSON", "LOCATION", "ORGANIZATION", "NRP", "DATE_TIME"]

_PRESIDIO_SPELLINGS = {
    "EMAIL_ADDRESS": "EMAIL",
    "PHONE_NUMBER": "PHONE",
    "US_SSN": "SSN",
    "IBAN_CODE": "IBAN",
}
_ENTITY_NAME = re.compile(rf"\W*(?:{'|'.join((*get_args(Name), *get_args(PiiEntity)))})[\W\d_]*")
# A bare `name` may be a product's, and a bare `address` a server's, so the model judges those.
_FIELD = re.compile(
    r"\b(?:(?P<PERSON>(?:first|last|middle|full|given|family|maiden|sur|customer|contact|patient"
    r"|recipient|holder|cardholder) ?name)"
    r"|(?P<LOCATION>street|city|town|zip(?: ?code)?|post(?:al)? ?code|address ?line ?\d"
    r"|(?:street|home|billing|shipping|delivery|postal|mailing) ?address))$"
)


class PresidioConfig(Frozen):
    entities: tuple[Literal[Name, PiiEntity], ...] = Field(
        default=("PERSON", "LOCATION", *get_args(PiiEntity)), min_length=1
    )
    replacement: str = "[{entity}]"
    model: str | None = None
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
class PresidioGuard(PiiDetectorGuard):
    """Redacts names and places with Presidio, and data that has a shape as `pii.regex` does."""

    def __init__(self, config: PresidioConfig) -> None:
        super().__init__(config.entities, config.replacement)
        self._config = config
        self._names: list[str] = [name for name in config.entities if name in get_args(Name)]

    def detect(self, text: str) -> Iterator[Span]:
        if not self._names:
            return
        for offset, piece in pieces(text):
            self.checkpoint()
            for span in self._find(piece):
                yield span._replace(start=offset + span.start, end=offset + span.end)

    def entity_of_field(self, label: str) -> str | None:
        field = _FIELD.search(label.lower())
        return field.lastgroup if field else None

    def _find(self, text: str) -> list[Span]:
        # The rules take a while to compile, which is better done in this thread than at load.
        from harnessweaver.providers.presidio.rules import with_rules

        from_model = [
            span
            for span in find_names(text, self._names, self._config.model)
            # The model mistakes the [PERSON] of an earlier redaction for a name.
            if not _ENTITY_NAME.fullmatch(text, span.start, span.end)
        ]
        return [
            span
            for span in with_rules(text, from_model)
            if span.type in self._names and (span.score or 0) >= self._config.score_threshold
        ]
