"""The built-in plugin, which owns the reserved namespaces."""

from harnessweaver import Plugin
from harnessweaver.providers.builtin import (
    channels,
    graders,
    guards,
    knowledge,
    policy,
    routing,
    runners,
    scripted,
    stores,
)

plugin = Plugin(
    namespace="harnessweaver",
    version="1.0.0",
    providers=tuple(
        provider
        for group in (scripted, guards, policy, routing, knowledge, channels, stores, graders)
        for provider in group.PROVIDERS
    ),
    runners=runners.RUNNERS,
    description="Runners, guards, policy, routing, stores, channels and graders.",
)
