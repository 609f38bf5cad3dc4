"""Named moments at which a test can kill or freeze this process.

`HARNESSWEAVER_FAULT=name[:nth[:kill|freeze]]` acts the nth time that the point is passed.
"""

import itertools
import os
import signal

POINTS = (
    "commit.before",
    "commit.after",
    "model.before",
    "model.after",
    "tool.before",
    "tool.after",
    "effect.before",
    "effect.after",
    "answer.before",
    "answer.after",
    "notice.before",
    "notice.after",
    "context.before",
    "context.after",
    "memory.before",
    "memory.after",
    "route.before",
    "route.after",
)

_name, _nth, _how, *_ = [*os.environ.get("HARNESSWEAVER_FAULT", "").split(":"), "", ""]
_passes = itertools.count(1)


def fault_point(name: str) -> None:
    if name == _name and next(_passes) == int(_nth or 1):
        os.kill(os.getpid(), signal.SIGSTOP if _how == "freeze" else signal.SIGKILL)
