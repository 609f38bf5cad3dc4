"""A rule that names a role, in a served app or a stored profile, keeps it from being renamed."""

import re
from contextlib import suppress
from typing import Any

from django.dispatch import receiver

from dashboard.core.served import runtimes
from dashboard.governance.controls import read_profiles
from dashboard.tenancy.roles import finding_role_uses
from harnessweaver.contract.base import Json
from harnessweaver.contract.errors import SpecError
from harnessweaver.support.jsonsafe import to_json

_ROLE_KEYS = ("approver_role", "escalate_to", "roles")


@receiver(finding_role_uses)
def rules_for_role(tenant: str, name: str, **_: Any) -> list[str]:
    stored, uses = read_profiles(tenant), []
    for app, runtime in runtimes().items():
        spec = runtime.spec
        with suppress(SpecError):
            spec = runtime.plans.spec(stored)
        if _names_role(to_json([spec.sections, spec.manifests]), name):
            uses.append(f"the rules of the app {app}")
    return uses


def _names_role(value: Json, name: str, key: str = "") -> bool:
    if isinstance(value, dict):
        return any(_names_role(part, name, inner) for inner, part in value.items())
    if isinstance(value, list):
        return any(_names_role(part, name, key) for part in value)
    if key == "when" and isinstance(value, str):
        return "roles" in value and bool(re.search(f"['\"]{re.escape(name)}['\"]", value))
    return key in _ROLE_KEYS and value == name
