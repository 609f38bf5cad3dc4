"""Advances runs. These names are what a server needs of it; none of them is public."""

from harnessweaver.engine.controls.components import Components, Overrides
from harnessweaver.engine.lifecycle.answering import answer_request
from harnessweaver.engine.lifecycle.cancel import cancel_run, end_without_app
from harnessweaver.engine.lifecycle.culprits import report_blocking
from harnessweaver.engine.lifecycle.obstacles import obstacle_to
from harnessweaver.engine.lifecycle.runtime import Runtime
from harnessweaver.engine.lifecycle.services import current_log_fields
from harnessweaver.engine.state.effects import NotedWrite, noted_writes, started_writes
from harnessweaver.engine.state.halts import describe, session_died
from harnessweaver.engine.state.meter import Use
from harnessweaver.engine.state.progress import Progress
from harnessweaver.engine.state.results import read_result, unfinished_result
from harnessweaver.engine.waits.answers import sweep_requests, why_not
from harnessweaver.engine.waits.kinds import answers_to

__all__ = [
    "Components",
    "NotedWrite",
    "Overrides",
    "Progress",
    "Runtime",
    "Use",
    "answer_request",
    "answers_to",
    "cancel_run",
    "current_log_fields",
    "describe",
    "end_without_app",
    "noted_writes",
    "obstacle_to",
    "read_result",
    "report_blocking",
    "session_died",
    "started_writes",
    "sweep_requests",
    "unfinished_result",
    "why_not",
]
