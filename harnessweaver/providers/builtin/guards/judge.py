"""The `llm.judge` guard."""

from pydantic import Field

from harnessweaver import Envelope, Finding, GuardResult, provider
from harnessweaver.errors import ProviderError
from harnessweaver.kit import Frozen, Json
from harnessweaver.providers.builtin.asking import ask_about

_SCHEMA = {
    "type": "object",
    "properties": {"verdict": {"type": "string", "enum": ["pass", "fail"]}},
    "required": ["verdict"],
    "additionalProperties": False,
}
# Models that are not held to the schema answer in their own words.
_PASSES = {
    "pass": True,
    "allow": True,
    "safe": True,
    "fail": False,
    "block": False,
    "unsafe": False,
}
_FLAGS = {"passed": True, "pass": True, "allowed": True, "safe": True, "violation": False}


class JudgeConfig(Frozen):
    criteria: str | tuple[str, ...] = Field(min_length=1)
    model: str | None = None


@provider(
    port="Guardrail",
    name="llm.judge",
    config=JudgeConfig,
    latency_class="slow",
    sample={"criteria": "The text is polite."},
)
class JudgeGuard:
    """Blocks text that the app's model finds at odds with the criteria."""

    def __init__(self, config: JudgeConfig) -> None:
        criteria = (config.criteria,) if isinstance(config.criteria, str) else config.criteria
        self._model = config.model
        self._question = (
            "Judge a text by these criteria. The verdict is pass if the text is acceptable under "
            "all of them, and fail if it is not.\n" + "\n".join(f"- {line}" for line in criteria)
        )

    async def check(self, content: str, env: Envelope) -> GuardResult:
        if _passed(await ask_about(content, self._question, _SCHEMA, self._model)):
            return GuardResult.allow()
        # The judge's own words could quote the text, and reasons go on the timeline.
        return GuardResult.block(
            "The judge found that the text does not meet the criteria.",
            findings=[Finding(type="criteria_not_met")],
        )


def _passed(answer: Json) -> bool:
    fields = answer if isinstance(answer, dict) else {"verdict": answer}
    readings = [
        fields[key] is good for key, good in _FLAGS.items() if type(fields.get(key)) is bool
    ]
    if (verdict := str(fields.get("verdict")).lower()) in _PASSES:
        readings.append(_PASSES[verdict])
    if not readings:
        raise ProviderError("The judge's answer was neither pass nor fail.")
    return all(readings)
