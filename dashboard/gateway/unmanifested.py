"""The tools that clients offered to a model without a manifest, and the door that lists them."""

import json
import re
import time
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from dashboard.core.database import in_database
from dashboard.core.served import runtime_for
from dashboard.gateway.callers import Caller
from dashboard.gateway.door import Door
from dashboard.gateway.models import OfferedTool
from dashboard.tenancy.access import Action, Actor, require
from harnessweaver import ToolSpec

# Any client with a key can add to the list, so it is bounded. The longest unseen go first.
MOST_PER_TASK = 500
LARGEST_DEFINITION = 100_000
KEPT_FOR = timedelta(days=30)

# A name that a manifest and its file can have.
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_REFRESH_SECONDS = 3600
_MOST_REMEMBERED = 5_000
# What this process has stored and when, so that most calls write nothing.
_noted: dict[tuple[str, ...], tuple[ToolSpec, float]] = {}


class OfferedToolsDoor(Door):
    async def serve(self, caller: Caller) -> None:
        self.require_method("GET")
        rows = await in_database(
            tools_without_manifest, caller.actor, caller.runtime.app, caller.task
        )
        tools = [
            {
                "name": row.name,
                "description": row.description,
                "input_schema": json.loads(row.input_schema),
                "last_offered_at": row.last_offered_at,
            }
            for row in rows
        ]
        await self.exchange.respond(200, {"tools": tools})


def tools_without_manifest(actor: Actor, app: str, task: str) -> list[OfferedTool]:
    """Those that still have no manifest, each as it was last offered."""
    if not actor.is_admin:
        require(actor, Action.RUN, task)
    runtime = runtime_for(app)
    rows = OfferedTool.objects.filter(
        tenant=actor.tenant, app=app, task=task, last_offered_at__gt=timezone.now() - KEPT_FOR
    )
    return list(rows.exclude(name__in=runtime.spec.manifests if runtime else ()).order_by("name"))


async def note_offered(caller: Caller, tools: Sequence[ToolSpec]) -> None:
    place, now = (caller.actor.tenant, caller.runtime.app, caller.task), time.monotonic()
    unknown = [tool for tool in tools if tool.name not in caller.plan.tools][:MOST_PER_TASK]
    fresh = {tool.name: tool for tool in unknown if _is_news(place, tool, now)}
    if not fresh:
        return
    await in_database(_store, *place, list(fresh.values()))
    if len(_noted) > _MOST_REMEMBERED:
        _noted.clear()
    _noted.update({(*place, name): (tool, now) for name, tool in fresh.items()})


def _is_news(place: tuple[str, ...], tool: ToolSpec, now: float) -> bool:
    noted, at = _noted.get((*place, tool.name), (None, 0.0))
    if noted == tool and now - at < _REFRESH_SECONDS:
        return False
    size = len(tool.description) + len(json.dumps(tool.input_schema))
    return bool(_NAME.fullmatch(tool.name)) and size <= LARGEST_DEFINITION


@transaction.atomic
def _store(tenant: str, app: str, task: str, tools: Sequence[ToolSpec]) -> None:
    place, now = {"tenant": tenant, "app": app, "task": task}, timezone.now()
    # In the order of their names, so that two servers can't wait for each other's rows.
    rows = [
        OfferedTool(
            **place,
            name=tool.name,
            description=tool.description,
            input_schema=json.dumps(tool.input_schema),
            last_offered_at=now,
        )
        for tool in sorted(tools, key=lambda tool: tool.name)
    ]
    OfferedTool.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=[*place, "name"],
        update_fields=["description", "input_schema", "last_offered_at"],
    )
    newest_first = OfferedTool.objects.filter(**place).order_by("-last_offered_at")
    OfferedTool.objects.filter(pk__in=newest_first.values("pk")[MOST_PER_TASK:]).delete()
