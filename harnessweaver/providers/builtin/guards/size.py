"""The `size.limit` guard."""

from typing import Self

from pydantic import Field, model_validator

from harnessweaver import Envelope, Finding, GuardAction, GuardResult, provider
from harnessweaver.kit import Frozen, clean_text


class SizeConfig(Frozen):
    max_chars: int | None = Field(default=None, ge=0)
    max_bytes: int | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _needs_a_limit(self) -> Self:
        if self.max_chars is None and self.max_bytes is None:
            raise ValueError("size.limit needs max_chars, max_bytes or both")
        return self


@provider(
    port="Guardrail",
    name="size.limit",
    config=SizeConfig,
    deterministic=True,
    latency_class="fast",
    sample={"max_chars": 10_000},
)
class SizeGuard:
    """Blocks long text. Redacting it keeps as much of the start as fits."""

    def __init__(self, config: SizeConfig) -> None:
        self._config = config
        self._allow = GuardResult.allow()

    async def check(self, content: str, env: Envelope) -> GuardResult:
        max_chars, max_bytes = self._config.max_chars, self._config.max_bytes
        kept, reason = content, None
        if max_chars is not None and len(content) > max_chars:
            kept = content[:max_chars]
            reason = f"The text has {len(content)} characters, and max_chars is {max_chars}."
        if max_bytes is not None and len(encoded := clean_text(kept).encode()) > max_bytes:
            kept = encoded[:max_bytes].decode(errors="ignore")
            reason = reason or f"The text has {len(encoded)} bytes, and max_bytes is {max_bytes}."
        if reason is None:
            return self._allow
        excess = Finding(type="too_long", start=len(kept), end=len(content))
        return GuardResult(
            action=GuardAction.BLOCK, content=kept, reason=reason, findings=(excess,)
        )
