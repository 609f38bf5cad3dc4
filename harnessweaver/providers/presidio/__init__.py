"""The `presidio` plugin: a PII guard that also finds names and places."""

from harnessweaver import Plugin
from harnessweaver.providers.presidio.guard import PresidioGuard

plugin = Plugin(
    namespace="presidio",
    version="1.0.0",
    providers=(PresidioGuard,),
    description="Redacts names and places with Microsoft Presidio.",
)
