"""The `llm` stage: the app's model picks an option."""

import json

from harnessweaver import Decision, DecisionRequest, provider
from harnessweaver.errors import ProviderError
from harnessweaver.kit import Frozen
from harnessweaver.providers.builtin.asking import ask_about

_NONE = "none_of_these"


class LlmConfig(Frozen):
    model: str | None = None
    instructions: str = ""
    descriptions: dict[str, str] = {}


@provider(port="Decider", name="llm", config=LlmConfig, latency_class="slow")
class LlmDecider:
    """Asks the model, which may also say that no option fits."""

    def __init__(self, config: LlmConfig) -> None:
        self._config = config

    async def __call__(self, request: DecisionRequest) -> Decision:
        options = request.options or tuple(self._config.descriptions)
        text = request.text or (json.dumps(request.state) if request.state else "")
        if not options or not text.strip():
            return Decision.abstain("There is no text, or there are no options.")
        schema = {
            "type": "object",
            "properties": {
                "choice": {"type": "string", "enum": [*options, _NONE]},
                "confidence": {"type": "number", "description": "From 0 to 1."},
            },
            "required": ["choice", "confidence"],
            "additionalProperties": False,
        }
        answer = await ask_about(text, self._question(options), schema, self._config.model)
        fields = answer if isinstance(answer, dict) else {"choice": answer}
        named = str(fields.get("choice"))
        alike = (option for option in options if option.casefold() == named.casefold())
        choice = named if named in options else next(alike, None)
        if choice is None:
            return Decision.abstain("The model chose none of the options.")
        confidence = fields.get("confidence", 1.0)
        if type(confidence) not in (int, float) or not 0 <= confidence <= 1:
            raise ProviderError("The model's confidence was not a number from 0 to 1.")
        return Decision.probabilistic(choice, confidence)

    def _question(self, options: tuple[str, ...]) -> str:
        described = self._config.descriptions
        return "\n".join(
            (
                f"Choose the option that suits a text, or {_NONE}. {self._config.instructions}",
                *(
                    f"- {name}: {described[name]}" if name in described else f"- {name}"
                    for name in options
                ),
            )
        )
