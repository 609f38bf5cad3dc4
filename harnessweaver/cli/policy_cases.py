"""A file of policy test cases."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from harnessweaver.contract.base import Frozen, JsonObject
from harnessweaver.contract.envelope import Labels, Principal
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.tools import ToolVerdict
from harnessweaver.support.problems import refusal
from harnessweaver.support.yamlfiles import read_yaml


class EarlierCall(Frozen):
    """A call for running totals to count. Its tool is the case's, unless it names another."""

    tool: str | None = None
    args: JsonObject = {}


class Case(Frozen):
    id: str | int | None = None
    description: str | None = None
    tool: str
    args: JsonObject = {}
    principal: Principal = Field(default_factory=lambda: Principal(id="anonymous"))
    tenant: str = "default"
    task: str | None = None
    end_user: str | None = None
    labels: Labels = Field(default_factory=Labels)
    earlier: tuple[EarlierCall, ...] = ()
    expect: Literal["allow", "require_approval", "block"]
    code: str | None = None
    step: int | None = None
    approver_role: str | None = None
    stages: tuple[str | None, ...] | None = None

    @field_validator("principal", mode="before")
    @classmethod
    def _expand_principal(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {"id": "anonymous", **value}
        return {"id": value} if isinstance(value, str) else value


class _Contents(Frozen):
    api_version: str | None = Field(default=None, alias="apiVersion")
    kind: str | None = None
    metadata: JsonObject = {}
    description: str | None = None
    cases: tuple[Case, ...]


class Outcome(Frozen):
    id: str
    where: str
    passed: bool
    differences: tuple[str, ...]
    verdict: ToolVerdict


def _in_words(value: object) -> str:
    if isinstance(value, tuple):
        value = " then ".join(role or "any approver" for role in value)
    return str(value or "none")


class CaseFile:
    def __init__(self, path: Path) -> None:
        self._document = read_yaml(path).under("cases")
        self.cases = self._document.validate(_Contents).cases
        if not self.cases:
            raise refusal([self._document.problem(("cases",), "there is no case to test")])
        seen: set[str] = set()
        for index in range(len(self.cases)):
            if (name := self._name(index)) in seen:
                raise self.mistake(index, f"the id {name!r} is repeated")
            seen.add(name)

    def mistake(self, index: int, message: str) -> SpecError:
        return refusal([self._document.problem(("cases", index), message)])

    def outcome(self, index: int, verdict: ToolVerdict) -> Outcome:
        case = self.cases[index]
        compared = {"code", "step", "approver_role", "stages"}
        details = case.model_dump(include=compared, exclude_none=True)
        differences = tuple(
            f"expected {name} {_in_words(wanted)}, got {_in_words(getattr(verdict, name))}"
            for name, wanted in {"decision": case.expect, **details}.items()
            if getattr(verdict, name) != wanted
        )
        return Outcome(
            id=self._name(index),
            where=f"{self._document.name}:{self._document.line(('cases', index))}",
            passed=not differences,
            differences=differences,
            verdict=verdict,
        )

    def _name(self, index: int) -> str:
        own = self.cases[index].id
        return f"case#{index}" if own is None else str(own)


def is_spec(path: Path) -> bool:
    if path.is_dir():
        return True
    value = read_yaml(path).value
    if not isinstance(value, dict) or "cases" in value:
        return False
    return value.get("kind") == "Harness" or path.stem == "harness"
