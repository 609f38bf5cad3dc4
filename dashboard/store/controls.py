"""Keeps each tenant's controls for a moment, since every outside call asks for them."""

import time
from dataclasses import dataclass

from dashboard.database import in_database
from dashboard.governance.controls import Settings, read_controls, read_settings
from harnessweaver.contract.governance import TenantControls
from harnessweaver.support.jsonsafe import clean_text

_OLDEST_SECONDS = 1.0
# From this age one caller reads them again, while the others go on with what is kept.
_REFRESH_SECONDS = 0.8
_MOST_TENANTS = 10_000


@dataclass(slots=True)
class _Kept:
    settings: Settings
    controls: TenantControls
    read_at: float
    refreshing: bool = False


class ControlsCache:
    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}

    async def get(self, tenant: str) -> TenantControls:
        asked_at = time.monotonic()
        if kept := self._kept.get(tenant):
            if asked_at - kept.read_at < (_OLDEST_SECONDS if kept.refreshing else _REFRESH_SECONDS):
                return kept.controls
            kept.refreshing = True
        return await in_database(self._read, tenant)

    def clear(self) -> None:
        self._kept.clear()

    def _read(self, tenant: str) -> TenantControls:
        now = time.monotonic()
        # Of a crowd that asks at once, the first reads for all.
        if (kept := self._kept.get(tenant)) and now - kept.read_at < _REFRESH_SECONDS:
            return kept.controls
        if len(self._kept) >= _MOST_TENANTS:
            self.clear()
        settings = read_settings(slug := clean_text(tenant))
        controls = (
            kept.controls if kept and kept.settings == settings else read_controls(slug, settings)
        )
        self._kept[tenant] = _Kept(settings, controls, now)
        return controls
