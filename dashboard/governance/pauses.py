"""The switches that stop a tool, a task or a whole tenant."""

import re
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from dashboard.audit.trail import record
from dashboard.core.errors import WrongState
from dashboard.core.served import runtimes
from dashboard.runs.models import Run
from dashboard.tenancy.access import Action, Actor, allows, allows_any, require
from dashboard.tenancy.models import Pause, Tenant
from harnessweaver.contract.errors import ValidationFailed
from harnessweaver.contract.governance import PAUSED_TENANT, paused_task, paused_tool

_KEY = re.compile(r"tenant|(task|tool):[^\s\x00]{1,250}")
_LONGEST_REASON = 200


@dataclass(frozen=True, slots=True)
class Switch:
    key: str
    pause: Pause | None
    held_runs: int

    @property
    def kind(self) -> str:
        return self.key.partition(":")[0]

    @property
    def name(self) -> str:
        return self.key.partition(":")[2]


def switches(actor: Actor) -> list[Switch]:
    """The switches that the actor may use: for served tasks and tools, and whatever is paused."""
    if not allows_any(actor, Action.MANAGE):
        require(actor, Action.MANAGE, None)
    paused = {row.key: row for row in Pause.objects.filter(tenant__slug=actor.tenant)}
    held = Run.objects.filter(tenant=actor.tenant, hold__in=paused)
    counts = dict(held.values_list("hold").annotate(Count("pk")))
    keys = served_keys(actor.tenant).union(paused)
    return [
        Switch(key, paused.get(key), counts.get(key, 0))
        for key in [PAUSED_TENANT, *sorted(keys - {PAUSED_TENANT})]
        if allows(actor, Action.MANAGE, task_of(key))
    ]


def paused_keys(tenant: str) -> list[str]:
    return list(Pause.objects.filter(tenant__slug=tenant).values_list("key", flat=True))


def pause_banner(keys: list[str], *, is_admin: bool) -> SafeString:
    """Its element is always there, and empty while nothing is paused."""
    return render_to_string("governance/paused.html", {"pauses": keys, "is_admin": is_admin})


def served_keys(tenant: str) -> set[str]:
    keys = {PAUSED_TENANT}
    for runtime in runtimes().values():
        keys.update(map(paused_task, runtime.spec.tasks))
        keys.update(
            paused_tool(name)
            for name, manifest in runtime.spec.manifests.items()
            if not manifest.spec.tenants or tenant in manifest.spec.tenants
        )
    return keys


def task_of(key: str) -> str | None:
    """The task whose managers may work this switch; None where it takes an administrator."""
    prefix = paused_task("")
    return key.removeprefix(prefix) if key.startswith(prefix) else None


@transaction.atomic
def pause(actor: Actor, key: str, reason: str = "") -> None:
    _require_switch(actor, key)
    if len(reason) > _LONGEST_REASON or "\x00" in reason:
        raise ValidationFailed(f"A reason is text of at most {_LONGEST_REASON} characters.")
    tenant = Tenant.objects.get(slug=actor.tenant)
    _, created = Pause.objects.get_or_create(tenant=tenant, key=key, defaults={"reason": reason})
    if created:
        record(actor.tenant, actor.id, "pause.set", key, {"reason": reason})


@transaction.atomic
def lift(actor: Actor, key: str, seen: str | None = None) -> None:
    """The processes that serve the held runs notice, and let them go on.

    `seen` is the id of the pause that the caller's page showed.
    """
    _require_switch(actor, key)
    current = Pause.objects.filter(tenant__slug=actor.tenant, key=key).first()
    if current and seen and seen != str(current.pk):
        raise WrongState("It is still paused, because someone paused it anew. Read their reason.")
    if current and current.delete()[0]:
        record(actor.tenant, actor.id, "pause.lifted", key)


def _require_switch(actor: Actor, key: str) -> None:
    require(actor, Action.MANAGE, task_of(key))
    if not _KEY.fullmatch(key):
        raise ValidationFailed("A switch is tenant, task:NAME or tool:NAME.")
