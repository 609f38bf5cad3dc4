"""What administrators set outside the spec, for stores that keep it."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Protocol, runtime_checkable


@dataclass(frozen=True, slots=True)
class StoredProfile:
    """One published version, as YAML."""

    name: str
    version: str
    text: str


@dataclass(frozen=True, slots=True)
class StoredProfiles:
    """Hashable, so an effective spec can be cached for each value."""

    # Applies to every app, below its own layers.
    baseline: StoredProfile | None = None
    # Applies last, and may only tighten.
    tenant: StoredProfile | None = None
    # Serves `org://name@range`.
    library: tuple[StoredProfile, ...] = ()


# The `source` of a block by a daily or monthly limit.
SPEND_LIMITS = "spend_limits"
PAUSED_TENANT = "tenant"


def paused_task(name: str) -> str:
    return f"task:{name}"


def paused_tool(name: str) -> str:
    return f"tool:{name}"


@dataclass(frozen=True, slots=True)
class TenantControls:
    profiles: StoredProfiles = StoredProfiles()
    # The keys of the pause switches that are on. A run that one of them stops gives up its lease,
    # and records that key as the reason why it is on hold.
    paused: frozenset[str] = frozenset()
    disabled_principals: frozenset[str] = frozenset()
    # Whether any daily or monthly limit exists, so that calls need a reservation.
    has_spend_limits: bool = False


@dataclass(frozen=True, slots=True)
class SpendHold:
    """The worst case of one model call. `usd` is None where the model has no known price."""

    hold_id: str
    run_id: str
    tenant: str
    principal: str
    model: str | None
    usd: Decimal | None
    tokens: int
    at: datetime


@runtime_checkable
class GovernedStore(Protocol):
    async def controls(self, tenant: str) -> TenantControls:
        """The engine asks for these before every outside call, so a store may cache them, but for
        no longer than a second.
        """

    async def reserve_spend(self, hold: SpendHold) -> None:
        """Reserve under every limit that applies, or raise BudgetExceeded and reserve nothing."""

    async def settle_spend(self, hold: SpendHold, *, usd: Decimal | None, tokens: int) -> None:
        """Replace a hold with what the call really took."""
