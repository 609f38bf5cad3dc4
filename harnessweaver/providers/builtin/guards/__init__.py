"""The built-in guards."""

from harnessweaver.providers.builtin.guards.citations import CitationsGuard
from harnessweaver.providers.builtin.guards.deny import RegexGuard, TopicGuard
from harnessweaver.providers.builtin.guards.injection import InjectionGuard
from harnessweaver.providers.builtin.guards.judge import JudgeGuard
from harnessweaver.providers.builtin.guards.pii.guard import PiiGuard
from harnessweaver.providers.builtin.guards.secrets.guard import SecretsGuard
from harnessweaver.providers.builtin.guards.size import SizeGuard

PROVIDERS: tuple[type, ...] = (
    PiiGuard,
    SecretsGuard,
    InjectionGuard,
    RegexGuard,
    SizeGuard,
    TopicGuard,
    CitationsGuard,
    JudgeGuard,
)
