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
from harnessweaver.providers.builtin.guards.base import Span
from harnessweaver.providers.builtin.guards.detectors import PiiDetectorGuard
from harnessweaver.providers.builtin.guards.pii.guard import Entity as PiiEntity
from harnessweaver.providers.builtin.policy import CelPolicy

# What another plugin may build on.
__all__ = ["CelPolicy", "PiiDetectorGuard", "PiiEntity", "Span"]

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
