"""Which served tasks a grant's pattern stands for."""

from dashboard.core.served import served_task_names
from dashboard.tenancy.access import EVERY_TASK, Action, Permit
from harnessweaver.support.problems import suggest


def pattern_warning(tasks: str) -> str | None:
    """Only a warning, because the task may belong to a script, or to an app that is yet to come."""
    served = served_task_names()
    if tasks == EVERY_TASK or any(map(Permit(Action.RUN, tasks).covers, served)):
        return None
    return f"“{tasks}” matches no task that is served here.{suggest(tasks.lower(), served)}"
