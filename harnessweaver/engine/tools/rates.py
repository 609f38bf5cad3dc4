"""Step 5 of the governor: a call's share of its tool's rate limits."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from harnessweaver.contract.durable import RateLimit
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.run.run import Run


class Reservation:
    """It is given back at the end of its block, unless the call was made."""

    is_kept = False

    def keep(self) -> None:
        self.is_kept = True


@asynccontextmanager
async def reserve_rate(
    run: Run, tool: Tool, limits: dict[RateLimit, str], place: str
) -> AsyncIterator[Reservation]:
    reservation = Reservation()
    # A token counts once, so a call that is reserved again after a crash takes no second share.
    store, token, now = run.host.store, f"{run.id}:{place}", run.host.clock.now()
    try:
        full = await run.writer.retrying(lambda: store.reserve_rate(token, list(limits), now))
        if full is not None:
            reason = f"{tool.name} has used up its rate_limit.{limits[full]} of {full.count} calls."
            source = f"tools[{tool.name}].rate_limit"
            raise run.controls.blocked(source, "rate_limited", reason, step=5)
        yield reservation
    finally:
        if not reservation.is_kept and run.writer.failure is None:
            await run.writer.retrying(lambda: store.release_rate(token))


def limits_on(run: Run, tool: Tool) -> dict[RateLimit, str]:
    """Each with its name in the manifest."""
    env, app = run.env, run.state.stored.app
    scopes = {"per_tenant": [env.tenant], "per_principal": [env.tenant, env.principal.id]}
    return {
        RateLimit(json.dumps([app, tool.name, *who]), rate.calls, rate.window): scope
        for scope, who in scopes.items()
        if (rate := getattr(tool.rules.rate_limit, scope)) is not None
    }
