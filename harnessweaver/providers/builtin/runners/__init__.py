"""The built-in runners. They hold no controls: those are on the hooks."""

from harnessweaver.providers.builtin.runners.direct import DirectRunner
from harnessweaver.providers.builtin.runners.session import SessionRunner
from harnessweaver.providers.builtin.runners.workflow import WorkflowRunner

RUNNERS: tuple[type, ...] = (DirectRunner, SessionRunner, WorkflowRunner)
