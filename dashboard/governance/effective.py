"""A served app's spec as it governs one tenant, for that tenant's administrators."""

from dashboard.core.served import runtimes
from dashboard.governance.controls import read_profiles
from dashboard.tenancy.access import Action, Actor, require
from harnessweaver.contract.errors import NotFound
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.explaining import Setting
from harnessweaver.spec.model import shape
from harnessweaver.support.jsonsafe import strings_in

_CONTROLS = ("guardrails", "policy", "validation", "budgets", "tools", "tasks", "metadata")


def served_apps(actor: Actor) -> list[str]:
    require(actor, Action.MANAGE, None)
    return sorted(runtimes())


def effective_spec(actor: Actor, app: str) -> EffectiveSpec:
    """Raises SpecError if the app doesn't load under the published profiles."""
    if app not in served_apps(actor):
        raise NotFound("This server doesn't serve that app.")
    return runtimes()[app].spec.with_stored(read_profiles(actor.tenant))


def may_see_value(actor: Actor, setting: Setting) -> bool:
    """A provider's own text settings may hold addresses, tokens or other tenants' documents."""
    path = shape.parse_path(setting.path)
    is_plain = path[0] in _CONTROLS or shape.field_at(path) or not any(strings_in(setting.value))
    return bool(is_plain) or actor.is_superuser
