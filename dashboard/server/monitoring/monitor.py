"""Sets a process's telemetry up, and judges its health."""

import logging
import socket
from collections.abc import Callable, Mapping

from django.conf import settings
from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider

from dashboard.core.background import Job
from dashboard.core.database import from_database
from dashboard.jobs.health import why_not_ready
from dashboard.server.dispatcher import Dispatcher
from dashboard.server.monitoring.backlog import PATIENCE_SECONDS, Backlog
from dashboard.server.monitoring.lag import LoopLag
from dashboard.triggers import counting
from harnessweaver.contract.errors import StoreUnavailable
from harnessweaver.engine import Runtime
from harnessweaver.providers.otel.exporters import is_disabled
from harnessweaver.providers.otel.sdk import OtelSdk, resource_of

logger = logging.getLogger(__name__)

# The watchdog stops blocking code after four lease times and saves the other runs, so a restart
# before then would do harm.
_DEAD_AFTER_LEASES = 5
_UNREADY_AFTER_LEASES = 0.5


class Monitor:
    """Make it after the runtimes, so that a spec's own `observability` comes first."""

    def __init__(
        self,
        runtimes: Mapping[str, Runtime],
        dispatcher: Dispatcher | None,
        listener: socket.socket | None,
    ) -> None:
        self._runtimes = runtimes
        self._listener = listener
        self._is_stopping = False
        self._backlog: Backlog | None = None
        service = next(iter(runtimes)) if len(runtimes) == 1 else "harnessweaver"
        # With no exporter of its own, this does only what the standard variables ask for.
        OtelSdk().configure(service_name=service, exporter="none", endpoint=None)
        if listener is not None and not isinstance(metrics.get_meter_provider(), MeterProvider):
            metrics.set_meter_provider(MeterProvider(resource=resource_of(service)))
        if listener is not None and is_disabled():
            logger.warning("OTEL_SDK_DISABLED is true, so /metrics has none of our metrics.")
        self._meter = metrics.get_meter("harnessweaver")
        self._lag = LoopLag(self._meter)
        if dispatcher is not None:
            self._gauge("in_flight", "Runs that this process advances.", lambda: dispatcher.running)
            self._gauge("capacity", "The most that it may.", lambda: dispatcher.capacity)

    def start(self) -> list[Job]:
        """Returns the jobs that it needs: none, unless something collects metrics."""
        meters = metrics.get_meter_provider()
        if not isinstance(meters, MeterProvider):
            return []
        self._backlog = Backlog(self._meter, tuple(self._runtimes))
        endpoint = None
        if self._listener is not None:
            from dashboard.server.monitoring.endpoint import Endpoint

            probes = {"/healthz": self._why_not_alive, "/readyz": self._why_not_ready}
            endpoint = Endpoint(self._listener, meters, probes)
        for app, runtime in self._runtimes.items():
            runtime.telemetry.start_counters(runtime.spec.tasks)
            counting.start_counter(app)
        if endpoint is not None:
            self._lag.reset()
            endpoint.start()
        return [self._lag.measure]

    def begin_stopping(self) -> None:
        self._is_stopping = True

    def close(self) -> None:
        if self._backlog is not None:
            self._backlog.close()

    def _gauge(self, name: str, description: str, read: Callable[[], int]) -> None:
        self._meter.create_observable_gauge(
            f"harnessweaver.runs.{name}",
            [lambda _: [metrics.Observation(read())]],
            "{run}",
            description,
        )

    def _why_not_alive(self) -> str | None:
        """An outage of the database is no reason for a restart."""
        return self._blocked_for(_DEAD_AFTER_LEASES)

    def _why_not_ready(self) -> str | None:
        if self._is_stopping:
            return "The process is stopping."
        try:
            blocked = self._blocked_for(_UNREADY_AFTER_LEASES)
            return blocked or from_database(why_not_ready, PATIENCE_SECONDS)
        except StoreUnavailable:
            return "The database is unavailable."

    def _blocked_for(self, leases: float) -> str | None:
        if (seconds := self._lag.seconds) > leases * settings.HARNESSWEAVER_LEASE_SECONDS:
            return f"The event loop has been blocked for {seconds:.0f} s."
        return None
