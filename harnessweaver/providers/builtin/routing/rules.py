"""The `rules` stage: CEL conditions, tried in order."""

from pydantic import field_validator

from harnessweaver import Decision, DecisionRequest, provider
from harnessweaver.kit import ROUTING_VARIABLES, Expression, Frozen


class RoutingRule(Frozen):
    id: str | None = None
    when: str
    choice: str
    reason: str | None = None

    @field_validator("when")
    @classmethod
    def _compiles(cls, when: str) -> str:
        Expression(when, ROUTING_VARIABLES)
        return when


class RulesConfig(Frozen):
    rules: tuple[RoutingRule, ...] = ()


@provider(
    port="Decider",
    name="rules",
    config=RulesConfig,
    deterministic=True,
    latency_class="fast",
    sample={"rules": [{"when": "size(options) == 1 && 'billing' in options", "choice": "billing"}]},
)
class RulesDecider:
    """The first true rule decides. One that can't be evaluated is passed over."""

    def __init__(self, config: RulesConfig) -> None:
        self._rules = [(rule, Expression(rule.when, ROUTING_VARIABLES)) for rule in config.rules]

    async def __call__(self, request: DecisionRequest) -> Decision:
        values = {
            "text": request.text or "",
            "state": request.state,
            "options": list(request.options),
            "router": request.router,
        }
        for number, (rule, condition) in enumerate(self._rules, start=1):
            on_offer = not request.options or rule.choice in request.options
            if on_offer and condition.evaluate(values):
                reason = rule.reason or f"Rule {rule.id or number} matched."
                return Decision.exact(rule.choice, reason=reason)
        return Decision.abstain("No rule matched.")
