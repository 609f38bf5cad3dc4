"""The CEL policy engine, under its built-in name."""

from harnessweaver import PolicyConfig, PolicyDecision, PolicyRequest, decide_by_rules, provider
from harnessweaver.kit import POLICY_VARIABLES, Expression


@provider(
    port="PolicyEngine",
    name="cel_lite",
    config=PolicyConfig,
    deterministic=True,
    latency_class="fast",
)
class CelPolicy:
    def __init__(self, config: PolicyConfig) -> None:
        self._config = config
        self._compiled = {r.when: Expression(r.when, POLICY_VARIABLES) for r in config.rules}
        self._needed = {name for rule in self._compiled.values() for name in rule.variables}

    async def decide(self, request: PolicyRequest) -> PolicyDecision:
        variables = request.variables(self._needed)
        return decide_by_rules(
            self._config.rules,
            self._config.default_effect,
            request.hook,
            lambda rule: self._compiled[rule.when].evaluate(variables),
        )


PROVIDERS: tuple[type, ...] = (CelPolicy,)
