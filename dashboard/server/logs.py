"""The log of `serve` and `worker`: lines of text, or one JSON object a line."""

import json
import logging
import os
import re
import sys
import threading
import traceback
import warnings
from datetime import UTC, datetime
from functools import cache
from typing import Any, TextIO

from django.core.exceptions import ImproperlyConfigured

from harnessweaver.contract.errors import HarnessError

logger = logging.getLogger("harnessweaver")

_VARIABLE = "HARNESSWEAVER_LOG_FORMAT"
# What our own records may pass as `extra`. Anything else there could be content.
_FIELDS = ("run_id", "tenant", "trace_id", "app", "task", "status", "cause")


def is_json() -> bool:
    return _format() == "json"


def _format() -> str:
    return os.environ.get(_VARIABLE, "").strip().lower() or "text"


@cache
def use_json_if_asked() -> None:
    """Call it before any app is imported, whose own `basicConfig` would otherwise come first."""
    if _format() not in ("text", "json"):
        raise ImproperlyConfigured(f"{_VARIABLE} must be text or json, not {_format()!r}.")
    if is_json():
        handler = logging.StreamHandler()
        handler.setFormatter(JsonFormatter())
        logging.basicConfig(handlers=[handler])
        logging.getLogger("harnessweaver.runs").setLevel(logging.INFO)
        _log_what_python_would_print()


def set_up_logging() -> None:
    """A project whose settings give the root logger a handler keeps its own."""
    use_json_if_asked()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    # A filter, since loading the ASGI application sets this logger's level back.
    logging.getLogger("django.request").addFilter(lambda record: record.levelno >= logging.ERROR)
    # They report every attempt during an outage, which the background jobs report once.
    for chatty in ("procrastinate", "psycopg"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)


def as_line(message: str, level: int = logging.INFO) -> str:
    """What a command prints itself, in the log's format, since supervisors mix the two streams."""
    if not is_json():
        return message
    return JsonFormatter().format(logging.LogRecord(logger.name, level, "", 0, message, (), None))


class JsonFormatter(logging.Formatter):
    """Adds the ids of the run whose code is logging. An exception's text may quote content, so
    only its type and its stack are kept.
    """

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": _message_of(record),
            **dict.fromkeys(("run_id", "tenant", "trace_id")),
            **_current_run(),
            **{name: value for name in _FIELDS if (value := getattr(record, name, None))},
        }
        if record.exc_info and (error := record.exc_info[1]) is not None:
            frames = traceback.extract_tb(error.__traceback__)
            line["error"] = type(error).__name__
            line["stack"] = [f"{each.filename}:{each.lineno} in {each.name}" for each in frames]
        return json.dumps(line, default=str)


def _current_run() -> dict[str, Any]:
    from harnessweaver.engine import current_log_fields

    return current_log_fields()


def _message_of(record: logging.LogRecord) -> str:
    if record.name == "asyncio":
        # It goes on to show the task's result, or the callback's arguments.
        return re.split(r"[\n(]", str(record.msg), maxsplit=1)[0]
    message = str(_without_text(record.msg))
    arguments = record.args
    if isinstance(arguments, tuple):
        arguments = tuple(map(_without_text, arguments))
    try:
        return message % arguments if arguments else message
    except (TypeError, ValueError, KeyError):
        # Left to fail, the handler would print a traceback with the arguments in it.
        return message


def _without_text(value: object) -> object:
    """Our own errors never quote content."""
    is_foreign = isinstance(value, BaseException) and not isinstance(value, HarnessError)
    return type(value).__name__ if is_foreign else value


def _log_what_python_would_print() -> None:
    def show_warning(
        message: Warning | str,
        category: type[Warning],
        filename: str,
        lineno: int,
        file: TextIO | None = None,
        line: str | None = None,
    ) -> None:
        logger.warning("%s at %s:%d", category.__name__, filename, lineno)

    def report(error: BaseException | None) -> None:
        logger.error("An exception was not caught.", exc_info=error)

    warnings.showwarning = show_warning
    sys.excepthook = lambda _kind, error, _stack: report(error)
    sys.unraisablehook = lambda raised: report(raised.exc_value)
    threading.excepthook = lambda raised: report(raised.exc_value)
