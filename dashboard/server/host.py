"""What `serve` and `worker` share: loading apps, their background work, and a clean stop."""

import asyncio
import gc
import logging
import os
import signal
import socket
import threading
from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, OutputWrapper
from django.db import connection
from django.db.models.functions import Now
from django.utils import timezone

from dashboard.core import served
from dashboard.core.background import Job, repeat, spawn
from dashboard.core.database import in_database, uses_postgres
from dashboard.core.schema import prepare_database
from dashboard.governance.loading import load_served_spec, warn_of_unloadable
from dashboard.governance.surroundings import announce_apps
from dashboard.jobs.health import BEAT_SECONDS
from dashboard.jobs.models import Heartbeat
from dashboard.runs.tasks import serves_gateway
from dashboard.server import logs, maintenance, startup
from dashboard.server.dispatcher import Dispatcher
from dashboard.server.listening import LOOPBACK, address_of, listen
from dashboard.server.monitoring.monitor import Monitor
from dashboard.server.watchdog import Watchdog
from dashboard.store.store import DjangoStore
from harnessweaver.contract.errors import StoreUnavailable
from harnessweaver.engine import Runtime
from harnessweaver.spec import EffectiveSpec

logger = logging.getLogger(__name__)

DEFAULT_CONCURRENCY = 500
_CLEANUP_SECONDS = 3
# How long the process may take to end once its runs are handed back, and in all after the drain.
_EXIT_SECONDS = 2
_LONGEST_STOP_SECONDS = 9


def add_spec_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "specs",
        metavar="SPEC",
        nargs="*",
        type=Path,
        default=[Path("harness.yaml")],
        help="An app's spec, or its folder. The default is harness.yaml.",
    )
    parser.add_argument(
        "-e", "--env", help="Apply the overlay harness.ENV.yaml. The default is HARNESSWEAVER_ENV."
    )


def add_host_arguments(parser: ArgumentParser) -> None:
    add_spec_arguments(parser)
    parser.add_argument(
        "--concurrency",
        type=int,
        default=DEFAULT_CONCURRENCY,
        metavar="N",
        help="How many runs this process advances at once. The default is %(default)s.",
    )
    parser.add_argument(
        "--metrics-port",
        type=int,
        metavar="PORT",
        help="Serve /metrics, /healthz and /readyz on this port; 0 takes any free one.",
    )
    parser.add_argument(
        "--metrics-host",
        metavar="HOST",
        help=f"The address for that port, which needs no login. The default is {LOOPBACK}.",
    )


def listen_for_metrics(options: Mapping[str, Any]) -> socket.socket | None:
    host, port = options["metrics_host"], options["metrics_port"]
    if port is None and host:
        raise CommandError("--metrics-host needs --metrics-port.")
    return None if port is None else listen(host or LOOPBACK, port, "--metrics-")


def announce(out: OutputWrapper, lines: Sequence[str], metrics: socket.socket | None) -> None:
    if metrics is not None:
        lines = [*lines, f"Metrics at {address_of(metrics)}metrics"]
    out.write("\n".join(map(logs.as_line, lines)))
    out.flush()


def load_specs(paths: Sequence[Path], env: str | None) -> list[EffectiveSpec]:
    specs: dict[str, EffectiveSpec] = {}
    for path in paths:
        spec = load_served_spec(path, env)
        if spec.name in specs:
            raise CommandError(
                f"{specs[spec.name].path} and {spec.path} are both the app {spec.name}. "
                "Give each its own name."
            )
        specs[spec.name] = spec
    return list(specs.values())


class Host:
    """With a `concurrency` of None it leaves all runs but the gateway's to workers."""

    def __init__(
        self,
        specs: Sequence[EffectiveSpec],
        concurrency: int | None,
        metrics: socket.socket | None = None,
    ) -> None:
        if concurrency is not None and concurrency < 1:
            raise CommandError("--concurrency must be 1 or more.")
        logs.set_up_logging()
        startup.warn_of_missing_variables(specs)
        if concurrency is not None:
            for spec in specs:
                startup.check_model(spec)
        startup.refuse_transaction_pooler()
        prepare_database()
        warn_of_unloadable(specs)
        announce_apps(specs)
        connection.close()
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self._started_at = timezone.now()
        self._store = DjangoStore(capped=True)
        served.serve_apps(Runtime(spec, store=self._store) for spec in specs)
        self._dispatcher = Dispatcher(served.runtimes(), concurrency) if concurrency else None
        if concurrency is None and serves_gateway():
            self._dispatcher = Dispatcher(served.runtimes(), DEFAULT_CONCURRENCY, only_gateway=True)
        self._watchdog = Watchdog(self._store, tuple(served.runtimes().values()))
        self._monitor = Monitor(served.runtimes(), self._dispatcher, metrics)
        self._tasks: list[asyncio.Task[None]] = []
        self._asked_to_stop = asyncio.Event()

    async def start(self, extra: Sequence[Job] = ()) -> None:
        # What is loaded by now is never freed, and a garbage collection over it would stall every
        # run.
        gc.freeze()
        # Runs leave almost no cycles. At Python's usual threshold, going over the objects of the
        # runs in flight again and again takes an eighth of a busy worker's time.
        gc.set_threshold(10_000)
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._on_signal(loop))
        jobs = [*extra, *maintenance.every_second(self._store, served.runtimes())]
        if (dispatcher := self._dispatcher) is not None and dispatcher.only_gateway:
            jobs += [dispatcher.run, dispatcher.follow_changes]
        elif dispatcher is not None:
            await in_database(self._beat, dispatcher)
            self._repeat(partial(in_database, self._beat, dispatcher), BEAT_SECONDS)
            jobs += [dispatcher.run, self._source_of_runs(dispatcher)]
        if dispatcher is not None:
            self._watchdog.start()
        for job in (*jobs, *self._monitor.start()):
            self._repeat(job)

    async def until_asked_to_stop(self) -> None:
        await self._asked_to_stop.wait()

    async def stop(self) -> None:
        self._monitor.begin_stopping()
        if self._dispatcher is not None:
            self._dispatcher.close()
        grace = settings.HARNESSWEAVER_DRAIN_SECONDS
        await asyncio.gather(*(runtime.drain(grace) for runtime in served.runtimes().values()))
        self._watchdog.stop()
        self._monitor.close()
        for task in self._tasks:
            task.cancel()
        closing = [spawn(runtime.aclose()) for runtime in served.runtimes().values()]
        await asyncio.wait([*self._tasks, *closing], timeout=_CLEANUP_SECONDS)
        with suppress(StoreUnavailable):
            await in_database(Heartbeat.objects.filter(name=self.name).delete)
        if self._asked_to_stop.is_set():
            _exit_within(_EXIT_SECONDS)

    def _repeat(self, job: Job, pause: float = 1) -> None:
        self._tasks.append(spawn(repeat(job, pause)))

    def _source_of_runs(self, dispatcher: Dispatcher) -> Job:
        if not uses_postgres():
            return dispatcher.follow_changes
        from dashboard.server.pgjobs import take_jobs

        return partial(take_jobs, dispatcher, self.name)

    def _on_signal(self, loop: asyncio.AbstractEventLoop) -> None:
        # A second signal ends the process at once, which its runs recover from as from a crash.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        _exit_within(settings.HARNESSWEAVER_DRAIN_SECONDS + _LONGEST_STOP_SECONDS)
        loop.call_soon_threadsafe(self._asked_to_stop.set)

    def _beat(self, dispatcher: Dispatcher) -> None:
        state = {
            "apps": sorted(dispatcher.runtimes),
            "running": dispatcher.running,
            "capacity": dispatcher.capacity,
            "started_at": self._started_at,
            "seen_at": Now(),
        }
        Heartbeat(name=self.name, **state).save()


def _exit_within(seconds: float) -> None:
    """Python waits at exit for every thread and task, and an app's code may have left one hung."""

    def leave() -> None:
        logger.warning("Something is still at work after the drain. The process ends without it.")
        os._exit(0)

    timer = threading.Timer(seconds, leave)
    timer.daemon = True
    timer.start()
