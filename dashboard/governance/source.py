"""The store's ControlsSource. Controls are cached briefly, since every outside call reads them."""

import time
from dataclasses import dataclass
from decimal import Decimal

from dashboard.core.database import in_database
from dashboard.governance import spend
from dashboard.governance.controls import Settings, read_controls, read_settings
from harnessweaver.contract.governance import SpendHold, TenantControls
from harnessweaver.support.jsonsafe import clean_text

_OLDEST_SECONDS = 1.0
# From this age one caller reads them again, while the others go on with what is cached.
_REFRESH_SECONDS = 0.8
_MOST_TENANTS = 10_000


@dataclass(slots=True)
class _Cached:
    settings: Settings
    controls: TenantControls
    read_at: float
    refreshing: bool = False


class CachedControls:
    def __init__(self) -> None:
        self._cached: dict[str, _Cached] = {}

    async def get(self, tenant: str) -> TenantControls:
        asked_at = time.monotonic()
        if cached := self._cached.get(tenant):
            if asked_at - cached.read_at < (
                _OLDEST_SECONDS if cached.refreshing else _REFRESH_SECONDS
            ):
                return cached.controls
            cached.refreshing = True
        return await in_database(self._read, tenant)

    def clear(self) -> None:
        self._cached.clear()

    async def reserve_spend(self, hold: SpendHold) -> None:
        await in_database(spend.reserve, hold)

    async def settle_spend(self, hold: SpendHold, usd: Decimal | None, tokens: int) -> None:
        await in_database(spend.settle, hold, usd, tokens)

    def _read(self, tenant: str) -> TenantControls:
        now = time.monotonic()
        # Another thread may have read them while this call waited for its turn.
        if (cached := self._cached.get(tenant)) and now - cached.read_at < _REFRESH_SECONDS:
            return cached.controls
        if len(self._cached) >= _MOST_TENANTS:
            self.clear()
        settings = read_settings(slug := clean_text(tenant))
        controls = (
            cached.controls
            if cached and cached.settings == settings
            else read_controls(slug, settings)
        )
        self._cached[tenant] = _Cached(settings, controls, now)
        return controls
