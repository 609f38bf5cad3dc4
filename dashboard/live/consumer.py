"""The dashboard's websocket. It only sends, and holds no database connection while idle."""

import asyncio
import random
from collections.abc import Mapping
from typing import Any, NoReturn
from urllib.parse import parse_qs

from channels.consumer import get_handler_name
from channels.exceptions import ChannelFull, StopConsumer
from channels.generic.websocket import AsyncJsonWebsocketConsumer

from dashboard.approvals.waiting import waiting_for
from dashboard.core.database import in_database
from dashboard.live.origin import is_trusted_origin
from dashboard.live.relay import Relay, relay_for
from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import actor_for_socket
from harnessweaver.contract.errors import StoreUnavailable

ACCESS_ENDED = 4403
TRY_AGAIN = 4503
RECHECK_SECONDS = 4.0


class LiveConsumer(AsyncJsonWebsocketConsumer):
    channel_layer_alias = "live"

    _actor: Actor
    _topics: frozenset[str]
    _waiting: int
    _relay: Relay | None = None
    _timer: asyncio.Task[None] | None = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await self._leave()

    async def dispatch(self, message: Mapping[str, Any]) -> None:
        # Channels' own `dispatch` switches to its single sync thread for every message.
        try:
            await getattr(self, get_handler_name(dict(message)))(message)
        except StoreUnavailable:
            await self._end(TRY_AGAIN)

    async def connect(self) -> None:
        query = parse_qs(self.scope["query_string"].decode("latin-1"))
        actor = await in_database(actor_for_socket, self.scope)
        if (
            actor is None
            or not is_trusted_origin(self.scope, has_key=actor.key_id is not None)
            or query.get("tenant", [actor.tenant]) != [actor.tenant]
        ):
            await self._end(ACCESS_ENDED)
        self._actor, self._topics = actor, frozenset(query.get("topic", ()))
        self._relay = relay_for(self.channel_layer)
        # Join the group before the resync, so that no change can fall between the two.
        await self._relay.join(actor.tenant, self.channel_name)
        await self.accept()
        await self._resync()
        self._timer = asyncio.create_task(self._ask_for_rechecks())

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Answers go over HTTP, so whatever a client says here is dropped."""

    async def live_update(self, message: Mapping[str, Any]) -> None:
        hint = message["content"].hint_for(self._actor, self._topics)
        if hint.get("waiting") == self._waiting:
            del hint["waiting"]
        self._waiting = hint.get("waiting", self._waiting)
        if hint:
            await self.send_json(hint)

    async def live_keepalive(self, message: Mapping[str, Any]) -> None:
        await self.send_json(message["content"].hint_for(self._actor))

    async def live_recheck(self, message: Mapping[str, Any]) -> None:
        before, now = self._actor, await in_database(actor_for_socket, self.scope)
        if now is None or not _keeps_access(before, now):
            await self._end(ACCESS_ENDED)
        self._actor = now
        await relay_for(self.channel_layer).join(now.tenant, self.channel_name)
        if not _keeps_access(now, before):
            await self._resync()

    async def _resync(self) -> None:
        self._waiting = await in_database(waiting_for(self._actor).count)
        await self.send_json({"resync": True, "waiting": self._waiting})

    async def _ask_for_rechecks(self) -> None:
        """Ask through the socket's channel, so that a recheck never overlaps another handler."""
        while True:
            # Sockets that connect together, as after a restart, must not all ask together.
            await asyncio.sleep(RECHECK_SECONDS * random.uniform(0.5, 1.5))
            try:
                await self.channel_layer.send(self.channel_name, {"type": "live.recheck"})
            except ChannelFull:
                # A full channel has dropped hints. Closing makes the page reconnect and catch up.
                await self.close(TRY_AGAIN)
                return

    async def _end(self, code: int) -> NoReturn:
        await self.close(code)
        raise StopConsumer

    async def _leave(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if self._relay is not None:
            await self._relay.leave(self._actor.tenant, self.channel_name)


def _keeps_access(before: Actor, now: Actor) -> bool:
    return (
        (now.tenant, now.id) == (before.tenant, before.id)
        and now.is_superuser >= before.is_superuser
        and set(now.grants) >= set(before.grants)
        and set(now.principal.roles) >= set(before.principal.roles)
    )
