"""Context: fetch it, check every ACL again, guard it, and keep what fits."""

import time
from collections.abc import Sequence
from functools import partial

from harnessweaver.contract.base import Json
from harnessweaver.contract.context import ContextItem
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.errors import HarnessError, NotFound, ProviderError
from harnessweaver.contract.hooks import ContextEvent
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Scope, Step, call_of
from harnessweaver.engine.state.faults import fault_point
from harnessweaver.engine.state.halts import describe
from harnessweaver.engine.state.rehearsal import LIVE
from harnessweaver.spec.model.sections import ContextSource
from harnessweaver.support.jsonsafe import to_json

_CHARACTERS_PER_TOKEN = 4


async def fetch(scope: Scope, name: str, query: str, limit: int | None) -> list[ContextItem]:
    """The items kept of what a source finds for a query."""
    call = call_of("context", "context", name, query, limit)
    kept = await scope.once(call, partial(_retrieve, name=name, query=query, limit=limit))
    return [ContextItem.model_validate(item) for item in kept]


async def check(scope: Scope, name: str, given: Sequence[ContextItem]) -> list[ContextItem]:
    """The items kept of those that the app retrieved itself."""
    ids = [item.id for item in given]
    call = call_of("context", "context", name, given, format_1=("context", name, ids))
    kept = await scope.once(call, partial(_retrieve, name=name, given=given))
    return [ContextItem.model_validate(item) for item in kept]


async def _retrieve(
    step: Step,
    name: str,
    query: str | None = None,
    limit: int | None = None,
    given: Sequence[ContextItem] = (),
) -> Json:
    run = step.run
    await run.admit()
    source = run.plan.spec.context.get(name)
    if source is None:
        known = ", ".join(run.plan.spec.context) or "none"
        raise NotFound(f"The spec has no context source named {name!r}. It has: {known}.")
    limit = min((n for n in (limit, source.max_items) if n is not None), default=None)
    started = time.perf_counter()
    found = given if query is None else await _fetch(step, name, source, query, limit)
    duration = round((time.perf_counter() - started) * 1000, 1)
    details = {"place": step.place, "source": name, "duration_ms": duration}
    traced = run.timeline.hook(HookPoint.CONTEXT_AFTER, details)
    kept = await _screen(run, name, source, query, found, limit)
    traced.details["ids"] = to_json([item.id for item in kept])
    return to_json([item.model_dump(exclude_defaults=True) for item in kept])


async def _fetch(
    step: Step, name: str, source: ContextSource, query: str, limit: int | None
) -> list[ContextItem]:
    run = step.run
    if (recorded := step.rehearsed()) is not LIVE:
        return [ContextItem.model_validate(item) for item in recorded]
    provider = run.plan.components.get(run.plan.spec, "ContextProvider", source, scope=name)
    await run.writer.flush_results()
    fault_point("context.before")
    try:
        found = await run.writer.retrying(lambda: provider.fetch(query, run.env, limit=limit))
        items = [ContextItem.model_validate(item) for item in found]
    except HarnessError:
        raise
    except Exception as error:
        raise ProviderError(f"The context source {name} raised {describe(error)}.") from None
    fault_point("context.after")
    return items


async def _screen(
    run: Run,
    name: str,
    source: ContextSource,
    query: str | None,
    found: Sequence[ContextItem],
    limit: int | None,
) -> list[ContextItem]:
    untrusted = source.label == "untrusted"
    allowed = [
        item.model_copy(update={"untrusted": untrusted})
        for item in found
        if may_see(run, name, source, item)
    ]
    event = ContextEvent(source=name, query=query, items=await from_outside(run, allowed))
    guarded = (await run.controls.through(HookPoint.CONTEXT_AFTER, event)).items
    kept = _within_tokens([i for i in guarded if may_see(run, name, source, i)][:limit], source)
    take_in(run, name, kept)
    return kept


async def from_outside(run: Run, items: Sequence[ContextItem]) -> tuple[ContextItem, ...]:
    if not run.controls.uses_placeholders:
        return tuple(items)
    parts = await run.controls.from_outside([[item.content, item.metadata] for item in items])
    return tuple(
        item.model_copy(update={"content": content, "metadata": metadata})
        for item, (content, metadata) in zip(items, parts, strict=True)
    )


def take_in(run: Run, name: str, kept: Sequence[ContextItem]) -> None:
    """Note that these items have entered the run."""
    if any(item.untrusted for item in kept):
        run.state.label(untrusted=True, source=f"context:{name}")
    ids = [*run.state.progress.context_ids, *to_json([item.id for item in kept])]
    run.state.progress.context_ids = tuple(dict.fromkeys(ids))
    acls = (item.acl for item in kept if item.acl and (item.acl.roles or item.acl.principals))
    run.state.progress.restrict(to_json(acl.model_dump(exclude={"tenants"})) for acl in acls)


def may_see(run: Run, name: str, source: ContextSource | None, item: ContextItem) -> bool:
    if item.acl is None:
        allowed = source is None or not source.require_acl
        reason = "It has no ACL, and the source requires one"
    else:
        allowed = item.acl.allows(run.env.tenant, run.env.principal)
        reason = "Its ACL doesn't allow this tenant and principal"
    if not allowed:
        # No id: the timeline is read by the very principal who may not see the item.
        run.timeline.note("context_dropped", source=f"context.{name}", reason=reason)
    return allowed


def _within_tokens(items: list[ContextItem], source: ContextSource) -> list[ContextItem]:
    if source.max_tokens is None:
        return items
    room, kept = source.max_tokens * _CHARACTERS_PER_TOKEN, []
    for item in items:
        if len(item.content) <= room:
            room -= len(item.content)
            kept.append(item)
    return kept
