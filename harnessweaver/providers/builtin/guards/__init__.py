"""The built-in guards."""

from harnessweaver.providers.builtin.guards.injection import InjectionGuard
from harnessweaver.providers.builtin.guards.pii.guard import PiiGuard
from harnessweaver.providers.builtin.guards.secrets import SecretsGuard

PROVIDERS: tuple[type, ...] = (PiiGuard, SecretsGuard, InjectionGuard)
