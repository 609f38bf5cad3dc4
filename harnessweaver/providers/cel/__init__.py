"""The CEL policy engine, under the name `cel.policy`."""

from harnessweaver import Plugin, PolicyConfig, provider
from harnessweaver.providers.builtin import CelPolicy


@provider(
    port="PolicyEngine",
    name="policy",
    config=PolicyConfig,
    deterministic=True,
    latency_class="fast",
)
class Policy(CelPolicy):
    pass


plugin = Plugin(
    namespace="cel", version="1.0.0", providers=(Policy,), description="Policy rules in CEL."
)
