"""Notices: written with what they announce, delivered at once, and again until they arrive."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from harnessweaver.contract.durable import NOTICE_GRACE, Notice
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import HarnessError
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.contract.runs import RunResult
from harnessweaver.engine.controls.components import FOR_HOST, Components
from harnessweaver.engine.run.logs import log_fields
from harnessweaver.engine.state.faults import fault_point
from harnessweaver.engine.state.halts import describe, logger
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.model.sections import Selection
from harnessweaver.support.summaries import filled_summary

if TYPE_CHECKING:
    from harnessweaver.contract.durable import DurableStore

RUN_ENDED = "notifications.run_ended"


def notice(run_id: str, app: str, channel: str, approval_id: str | None = None) -> Notice:
    return Notice(f"ntc_{secrets.token_hex(12)}", run_id, app, channel, approval_id)


def notices_of(requests: Iterable[StoredRequest]) -> list[Notice]:
    return [
        notice(stored.request.run_id, stored.app, channel, stored.request.approval_id)
        for stored in requests
        for channel in stored.channels
    ]


class Outbox:
    def __init__(
        self,
        spec: EffectiveSpec,
        components: Components,
        extra: Sequence[Selection],
        *,
        silent: bool,
    ) -> None:
        self._spec = spec
        self._components = components
        named = {
            "approvals": spec.approvals,
            **_numbered("approvals.notify", spec.approvals.notify),
        }
        uses = {selection.use for selection in named.values()}
        named |= _numbered("host", [each for each in extra if each.use not in uses])
        self.approval_channels = () if silent else tuple(named)
        if spec.notifications.run_ended is not None and not silent:
            named[RUN_ENDED] = spec.notifications.run_ended
        self._channels = named

    @property
    def announces_ends(self) -> bool:
        return RUN_ENDED in self._channels

    async def deliver(
        self, notice: Notice, subject: StoredRequest | RunResult, env: Envelope
    ) -> str | None:
        """None once it has arrived; otherwise why it hasn't."""
        selection = self._channels.get(notice.channel)
        if selection is None:
            return None
        fault_point("notice.before")
        try:
            scope = FOR_HOST if notice.channel.startswith("host") else ""
            channel = self._components.get(self._spec, "ApprovalChannel", selection, scope)
            async with asyncio.timeout(NOTICE_GRACE.total_seconds()):
                await _tell(channel, subject, env)
        except Exception as error:
            why = error.message if isinstance(error, HarnessError) else describe(error)
            ids = log_fields(notice.app, env)
            logger.warning("%s failed for run %s: %s", selection.use, notice.run_id, why, extra=ids)
            return f"The channel {selection.use} failed: {why}"
        fault_point("notice.after")
        return None

    async def redeliver(self, store: DurableStore, notices: Sequence[Notice]) -> None:
        await asyncio.gather(*(self._redeliver(store, notice) for notice in notices))

    async def _redeliver(self, store: DurableStore, notice: Notice) -> None:
        run = await store.load_run(notice.run_id)
        subject: StoredRequest | RunResult | None = None
        if run is not None and notice.approval_id is None:
            subject = run.record.result if run.record.status.is_terminal else None
        elif run is not None:
            requests = await store.requests(notice.run_id)
            still_open = {each.request.approval_id: each for each in requests if each.is_open}
            subject = still_open.get(notice.approval_id or "")
        if not (run and subject and await self.deliver(notice, subject, run.record.envelope)):
            await store.finish_notices([notice.notice_id])


async def _tell(channel: Any, subject: StoredRequest | RunResult, env: Envelope) -> None:
    if isinstance(subject, RunResult):
        await channel.run_ended(subject.model_copy(deep=True), env)
    elif hasattr(channel, "notify_masked"):
        request = subject.redacted().with_masks().request.model_copy(deep=True)
        call, schema = request.call, subject.input_schema
        sentence = call and filled_summary(subject.summary, call.arguments, schema)
        await channel.notify_masked(request, env, sentence)
    else:
        await channel.notify(subject.request.model_copy(deep=True), env)


def _numbered(path: str, selections: Sequence[Selection]) -> dict[str, Selection]:
    return {f"{path}[{number}]": selection for number, selection in enumerate(selections)}
