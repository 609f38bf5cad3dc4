"""Collects the logs and spans that a subject gives off."""

import logging
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from harnessweaver.testing.conformance.subject import Subject

_LIBRARIES = Path(sysconfig.get_path("purelib"))


@contextmanager
def emissions(subject: Subject) -> Iterator[list[Any]]:
    """Yields a list that is complete once the block ends."""
    emitted: list[Any] = []
    package = subject.definition.target.__module__.partition(".")[0]
    make_record, root = logging.getLogRecordFactory(), logging.getLogger()

    # A factory, unlike a handler, also sees loggers that don't propagate.
    def keep_record(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        if not _is_library_debugging(record, package):
            emitted.append(record)
        return record

    spans, level = _span_exporter(), root.level
    spans.clear()
    logging.setLogRecordFactory(keep_record)
    root.setLevel(logging.DEBUG)
    try:
        yield emitted
    finally:
        root.setLevel(level)
        logging.setLogRecordFactory(make_record)
        emitted += spans.get_finished_spans()


def _is_library_debugging(record: logging.LogRecord, own_package: str) -> bool:
    """Whether this is a library's DEBUG record.

    Vendors' clients log whole requests at that level, which the provider under test can't prevent.
    """
    path = Path(record.pathname)
    return (
        record.levelno <= logging.DEBUG
        and path.is_relative_to(_LIBRARIES)
        and path.relative_to(_LIBRARIES).parts[0].removesuffix(".py") != own_package
    )


@cache
def _span_exporter() -> InMemorySpanExporter:
    """An exporter that sees every span.

    A process can set its tracer provider only once, so the exporter is added to the one that is
    there, or else to a new one.
    """
    provider = trace.get_tracer_provider()
    if not isinstance(provider, TracerProvider):
        provider = TracerProvider()
        trace.set_tracer_provider(provider)
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return exporter
