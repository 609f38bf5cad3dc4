"""A dataset of eval cases, checked in full before anything runs."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from pydantic import AliasChoices, AwareDatetime, BeforeValidator, Field, field_validator

from harnessweaver.contract.base import Frozen, Json, JsonObject
from harnessweaver.contract.envelope import Labels, Principal
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.models import Message
from harnessweaver.evals.sheets import read_sheet
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.checks.graders import check_grader
from harnessweaver.support.jsonsafe import to_json
from harnessweaver.support.problems import KeyPath, Problem, problems_in, refusal, suggest
from harnessweaver.support.tables import MAX_TABLE_BYTES
from harnessweaver.support.yamlfiles import Document, read_yaml

DatasetSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]

_YAML = (".yaml", ".yml")


def _listed(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


def _name(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


_Graders = Annotated[tuple[str | JsonObject, ...], BeforeValidator(_listed)]
_Name = Annotated[str | None, BeforeValidator(_name)]


class RecordedEntry(Frozen):
    place: str
    kind: str
    digest: str = ""
    value: Json = None
    origin: str = ""


class Case(Frozen):
    id: _Name = None
    description: _Name = None
    input: Json = None
    expect: Json = None
    graders: _Graders = ()
    principal: Principal = Field(default_factory=lambda: Principal(id="anonymous"))
    tenant: Annotated[str, BeforeValidator(_name)] = "default"
    attributes: JsonObject = {}
    end_user: _Name = None
    # The earlier turns of a conversation, and what the run counts as having read at its start.
    history: tuple[Message, ...] = ()
    labels: Labels | None = None
    # What the run's clock reads.
    at: AwareDatetime | None = None
    # By tool, its result.
    fakes: JsonObject = Field(default={}, validation_alias=AliasChoices("fakes", "tools"))
    decisions: tuple[str, ...] | None = None
    recording: tuple[RecordedEntry, ...] | None = None

    @field_validator("principal", mode="before")
    @classmethod
    def _expand_principal(cls, value: Any) -> Any:
        return {"id": "anonymous", **value} if isinstance(value, dict) else {"id": _name(value)}


class Thresholds(Frozen):
    pass_rate: float = Field(default=1.0, ge=0, le=1)


class _Contents(Frozen):
    api_version: str | None = Field(default=None, alias="apiVersion")
    kind: str | None = None
    metadata: JsonObject = {}
    description: str | None = None
    suite: _Name = None
    task: str | None = None
    graders: _Graders = ()
    fakes: JsonObject = Field(default={}, validation_alias=AliasChoices("fakes", "tools"))
    thresholds: Thresholds = Field(default_factory=Thresholds)
    cases: tuple[Case, ...]


@dataclass(frozen=True)
class Dataset:
    """Each case has its id, and the suite's graders and fakes besides its own."""

    suite: str
    task: str
    threshold: float
    cases: tuple[Case, ...]
    file: str
    lines: tuple[int | None, ...]


def listed_datasets(spec: EffectiveSpec) -> Iterator[tuple[str, Path]]:
    """The files under the spec's `evals`, each with its task."""
    for task, patterns in spec.evals.suites.items():
        for pattern in patterns:
            path = spec.base_dir / pattern
            matches = Path(path.anchor).glob(str(path.relative_to(path.anchor)))
            # A pattern that matches nothing is then reported as a missing file.
            for file in ("*" in pattern and sorted(matches)) or [path]:
                yield task, file


def read_dataset(source: DatasetSource, spec: EffectiveSpec, task: str | None = None) -> Dataset:
    """`task` is for a dataset that names none. Raises SpecError, with the line of each mistake."""
    if isinstance(source, Mapping):
        document, stem = Document("<dataset>", to_json(source)), "dataset"
    else:
        path = Path(source)
        if not path.exists() and (spec.base_dir / path).exists():
            path = spec.base_dir / path
        listed = (name for name, file in listed_datasets(spec) if file.resolve() == path.resolve())
        task, stem = task or next(listed, None), path.stem
        is_yaml = path.suffix.lower() in _YAML
        document = _read_yaml(path) if is_yaml else read_sheet(path, spec, task or _only_task(spec))
    contents = document.validate(_Contents)
    task = contents.task or task or _only_task(spec)
    cases = tuple(_completed(document, contents, index) for index in range(len(contents.cases)))
    problems = [
        *_task_problems(document, spec, task),
        *_id_problems(document, cases),
        *_provider_problems(document, spec, contents),
    ]
    if problems:
        raise refusal(problems)
    lines = tuple(document.line(("cases", index)) for index in range(len(cases)))
    threshold = contents.thresholds.pass_rate
    return Dataset(contents.suite or stem, str(task), threshold, cases, document.name, lines)


def _only_task(spec: EffectiveSpec) -> str | None:
    return next(iter(spec.tasks)) if len(spec.tasks) == 1 else None


def _read_yaml(path: Path) -> Document:
    return read_yaml(path, limit=MAX_TABLE_BYTES).under("cases")


def _completed(document: Document, contents: _Contents, index: int) -> Case:
    case = contents.cases[index]
    graders = (*contents.graders, *(each for each in case.graders if each not in contents.graders))
    # YAML reads the id 007 as the number 7.
    written = case.id and document.spellings.get(("cases", index, "id"), case.id)
    return case.model_copy(
        update={
            "id": written or f"case#{index + 1}",
            "graders": graders or ("status" if case.expect is None else "exact",),
            "fakes": contents.fakes | case.fakes,
        }
    )


def _task_problems(document: Document, spec: EffectiveSpec, task: str | None) -> Iterator[Problem]:
    if task is None:
        yield document.problem(("task",), f"name the task to run.{suggest('', spec.tasks)}")
    elif task not in spec.tasks:
        yield document.problem(("task",), f"there is no task {task!r}.{suggest(task, spec.tasks)}")


def _id_problems(document: Document, cases: tuple[Case, ...]) -> Iterator[Problem]:
    if not cases:
        yield document.problem(("cases",), "there is no case to run")
    first: dict[str | None, int] = {}
    for index, case in enumerate(cases):
        if first.setdefault(case.id, index) != index:
            line = document.line(("cases", first[case.id]))
            where = f" from line {line}" if line else ""
            message = f"the id {case.id!r} is repeated{where}. Give each case its own"
            yield document.problem(("cases", index, "id"), message)


def _provider_problems(
    document: Document, spec: EffectiveSpec, contents: _Contents
) -> Iterator[Problem]:
    holders: dict[KeyPath, _Contents | Case] = {(): contents}
    holders |= {("cases", index): case for index, case in enumerate(contents.cases)}
    for path, holder in holders.items():
        for index, grader in enumerate(holder.graders):
            try:
                check_grader(spec, grader)
            except SpecError as error:
                for problem in problems_in(error):
                    yield document.problem((*path, "graders", index), str(problem))
        for tool in holder.fakes if spec.tools.require_manifest else ():
            if tool not in spec.manifests:
                message = f"there is no tool {tool!r}.{suggest(tool, spec.manifests)}"
                yield document.problem((*path, "fakes", tool), message)
