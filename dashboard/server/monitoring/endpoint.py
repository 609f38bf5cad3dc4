"""What `--metrics-port` serves. It has its own threads, so it answers while the loop is blocked."""

import json
import logging
import socket
import sys
import threading
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, TypeAlias

from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder

logger = logging.getLogger(__name__)

# Gives None if all is well, and otherwise the reason.
Probe: TypeAlias = Callable[[], str | None]


class Endpoint(ThreadingHTTPServer):
    block_on_close = False

    def __init__(
        self, listener: socket.socket, meters: MeterProvider, probes: Mapping[str, Probe]
    ) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.probes = probes
        self._registry = CollectorRegistry()
        # The exporter would hand one scrape the samples of another that overlaps it.
        self._one_scrape = threading.Lock()
        ProcessCollector(registry=self._registry)
        reader = PrometheusMetricReader(scope_info_enabled=False, registry=self._registry)
        meters.add_metric_reader(reader)

    def start(self) -> None:
        """It serves until the process ends, so that a drain can be watched."""
        threading.Thread(target=self.serve_forever, name="metrics", daemon=True).start()

    def scrape(self, accepted: str) -> tuple[str, bytes]:
        encode, content_type = choose_encoder(accepted)
        with self._one_scrape:
            return content_type, encode(self._registry)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            logger.exception("A request to the metrics port failed.")


class _Handler(BaseHTTPRequestHandler):
    server: Endpoint
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self._answer(200, *self.server.scrape(self.headers.get("Accept", "")))
        elif path not in self.server.probes:
            self._answer(404, "text/plain", b"This port serves /metrics, /healthz and /readyz.\n")
        elif reason := self.server.probes[path]():
            body = json.dumps({"code": "unavailable", "message": reason, "details": {}})
            self._answer(503, "application/json", body.encode())
        else:
            self._answer(200, "application/json", b'{"status": "ok"}')

    do_HEAD = do_GET

    def _answer(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes and probes would fill the log."""
