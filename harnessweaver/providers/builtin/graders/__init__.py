"""The built-in graders."""

from harnessweaver.providers.builtin.graders.conduct import GuardFired, Status
from harnessweaver.providers.builtin.graders.judge import LlmJudge
from harnessweaver.providers.builtin.graders.texts import CitationPresent, Contains, Regex
from harnessweaver.providers.builtin.graders.values import (
    Exact,
    FieldEquals,
    NumericClose,
    SchemaValid,
)

PROVIDERS: tuple[type, ...] = (
    Exact,
    FieldEquals,
    NumericClose,
    Contains,
    Regex,
    CitationPresent,
    SchemaValid,
    GuardFired,
    Status,
    LlmJudge,
)
