"""What a log record says about a run: its ids, and never its content."""

import logging

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.runs import RunResult

_logger = logging.getLogger("harnessweaver.runs")


def log_fields(app: str, env: Envelope) -> JsonObject:
    """For a record's `extra`."""
    ids = {"run_id": env.run_id, "tenant": env.tenant, "trace_id": env.trace_id}
    return {**ids, "app": app, "task": env.task}


def log_outcome(app: str, env: Envelope, result: RunResult, cause: str | None) -> None:
    if _logger.isEnabledFor(logging.INFO):
        fields = {**log_fields(app, env), "status": result.status.value, "cause": cause}
        _logger.info("Run %s is %s.", env.run_id, result.status.value, extra=fields)
