"""What a door must offer to be routed to."""

from abc import ABC, abstractmethod

from dashboard.gateway.callers import Caller
from dashboard.gateway.exchange import Exchange
from dashboard.gateway.refusals import Refusal


class Door(ABC):
    """One is made for each request, with the part of the path that follows the task."""

    def __init__(self, exchange: Exchange, path: str) -> None:
        self.exchange = exchange
        self.path = path

    @abstractmethod
    async def serve(self, caller: Caller) -> None:
        """Answer the request. A Refusal or a HarnessError that it raises goes to `refuse`."""

    async def refuse(self, refusal: Refusal) -> None:
        """A door that streams must override this, since its response may have begun."""
        await self.exchange.respond(refusal.status, refusal.as_problem(), refusal.headers)

    def require_method(self, method: str) -> None:
        if self.exchange.method != method:
            message = f"This address takes only {method}."
            raise Refusal(405, "method_not_allowed", message, headers={"allow": method})
