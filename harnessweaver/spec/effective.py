"""The spec that governs a run: every layer merged and checked."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from harnessweaver.contract.enums import Band
from harnessweaver.contract.envelope import Budget
from harnessweaver.contract.errors import HarnessError, NotFound, SpecError
from harnessweaver.contract.governance import StoredProfiles
from harnessweaver.plugins.decorators import Definition
from harnessweaver.plugins.plugin import Plugin
from harnessweaver.spec.assembly import assemble
from harnessweaver.spec.checks.checker import Checker
from harnessweaver.spec.checks.review import review
from harnessweaver.spec.checks.surroundings import Surroundings
from harnessweaver.spec.explaining import Setting, explain, settings_of
from harnessweaver.spec.layering.budgets import run_budget
from harnessweaver.spec.layering.layers import LayerKind, Origin
from harnessweaver.spec.model import shape
from harnessweaver.spec.model.manifest import ToolManifest
from harnessweaver.spec.model.sections import Selection, Task
from harnessweaver.spec.model.settings import configure
from harnessweaver.spec.reading.manifestfiles import ManifestFile, read_manifests
from harnessweaver.spec.reading.prompts import Prompt, read_prompt
from harnessweaver.spec.reading.sources import Sources
from harnessweaver.spec.reading.tasktypes import read_type
from harnessweaver.support.datatypes import DataType
from harnessweaver.support.jsonsafe import digest_of, to_json
from harnessweaver.support.problems import Problem, format_path, located, suggest


class EffectiveSpec:
    """Made by `load_spec`. Each section of the spec is an attribute."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.assembly = assemble(sources)
        self.path, self.base_dir, self.env = sources.path, sources.base_dir, sources.env
        self.level = self.assembly.level
        self.registry = self.assembly.registry
        self.profile_versions = self.assembly.profile_versions

        sections = self.sections = self.assembly.tree.sections()
        self.name = sections.metadata.name
        self.metadata = sections.metadata
        self.plugins = sections.plugins
        self.models = sections.models
        self.prompts = sections.prompts
        self.middleware = sections.middleware
        self.guardrails = sections.guardrails
        self.validation = sections.validation
        self.tools = sections.tools
        self.policy = sections.policy
        self.approvals = sections.approvals
        self.notifications = sections.notifications
        self.budgets = sections.budgets
        self.routing = sections.routing
        self.context = sections.context
        self.memory = sections.memory
        self.threads = sections.threads
        self.state = sections.state
        self.observability = sections.observability
        self.evals = sections.evals
        self.tasks = sections.tasks

        self.manifest_files: dict[str, ManifestFile] = read_manifests(
            self.assembly.tree, self.tools.manifests, self.base_dir, sources.files
        )
        self.file_manifests = {name: each.manifest for name, each in self.manifest_files.items()}
        self.manifests = self.file_manifests | {tool.name: tool for tool in sources.tools}
        self._prompts: dict[str, Prompt] = {}
        self._types: dict[tuple[str, str], DataType | None] = {}
        self._load_warnings = Checker(self, sources.deciders).run()

    def __repr__(self) -> str:
        return f"<EffectiveSpec {self.name} {self.level.level}>"

    @cached_property
    def warnings(self) -> tuple[Problem, ...]:
        """What loads, but is probably not what its author meant."""
        found = review(self, Surroundings.of([self]))
        return (*self._load_warnings, *found.problems, *found.warnings)

    @cached_property
    def digest(self) -> str:
        """Changes with the values, the manifests, and the tasks' prompts and schemas."""
        types = [(self.input_type(name), self.output_type(name)) for name in sorted(self.tasks)]
        references = {task.prompt for task in self.tasks.values() if task.prompt}
        content = {
            "sections": self.sections,
            "manifests": self.manifests,
            "prompts": {reference: self.prompt(reference).text for reference in references},
            "types": [[kind and kind.schema for kind in pair] for pair in types],
        }
        return digest_of(to_json(content))

    def with_stored(self, stored: StoredProfiles) -> "EffectiveSpec":
        """The same files, as they were read at load, under other stored profiles."""
        if stored == self._sources.stored:
            return self
        return EffectiveSpec(replace(self._sources, stored=stored))

    def with_extras(
        self,
        *,
        plugins: Sequence[Plugin] = (),
        tools: Sequence[ToolManifest] = (),
        deciders: Collection[str] = (),
    ) -> "EffectiveSpec":
        """The same files with further extras, for tests. A later tool replaces its namesake."""
        own = self._sources
        return EffectiveSpec(
            replace(
                own,
                plugins=(*own.plugins, *plugins),
                tools=(*own.tools, *tools),
                deciders=(*own.deciders, *deciders),
            )
        )

    def origin(self, path: str) -> Origin | None:
        """Where the value at a path was written; None for a default. `tools[pay]` is a manifest."""
        try:
            keys = shape.parse_path(path)
        except ValueError:
            return None
        if path.startswith("tools[") and (file := self.manifest_files.get(str(keys[1]))):
            line = file.document.line(("spec", *keys[2:]))
            return Origin(file.document.name, line, LayerKind.APP.value, Band.APP)
        tree = self.assembly.tree
        if (mark := tree.marks.get(keys)) is None:
            return None
        band = tree.get((*keys, "band")) if shape.is_item_list(keys[:-1]) else None
        return replace(mark.origin, band=Band(band)) if band else mark.origin

    def settings(self) -> list[Setting]:
        """Every value, with its origin and the locks and bounds on it."""
        return settings_of(self.sections, self.assembly)

    def explain(self) -> str:
        return explain(self.name, self.assembly, self.settings())

    def definition(self, kind: str, use: str) -> Definition:
        """`kind` is a port's name, middleware or runner."""
        return self.registry.definition(kind, use)

    def build(self, kind: str, selection: Selection, *, for_host: bool = False) -> Any:
        """A fresh provider. `for_host` skips `plugins.allow`, for what a server adds itself."""
        definition = self.registry.definition(kind, selection.use, for_host=for_host)
        config = configure(
            definition,
            selection,
            self.base_dir,
            lambda path, message: Problem(message, selection.use, None, format_path(path)),
        )
        try:
            return definition.build(config)
        except HarnessError:
            raise
        except Exception as error:
            raise SpecError(
                f"The {kind} {selection.use} can't be built: {type(error).__name__}: {error}"
            ) from error

    def prompt(self, reference: str) -> Prompt:
        if reference not in self._prompts:
            folder = self.base_dir / self.prompts.dir
            self._prompts[reference] = read_prompt(reference, folder, self._sources.files)
        return self._prompts[reference]

    def task(self, name: str) -> Task:
        if name not in self.tasks:
            raise NotFound(f"There is no task {name!r}.{suggest(name, self.tasks)}")
        return self.tasks[name]

    def input_type(self, task: str) -> DataType | None:
        return self._type(task, "input")

    def output_type(self, task: str) -> DataType | None:
        return self._type(task, "output")

    def run_budget(
        self, task: str | None, override: Budget | Mapping[str, Any] | None = None
    ) -> Budget:
        """An override that isn't allowed is a LockViolation; one that raises, a BoundViolation."""
        own = None if task is None else self.task(task).budget
        return run_budget(self.budgets.per_run, own, override)

    def budget_source(self, task: str | None, limit: str) -> str:
        """The path of the value that sets one limit of a task's runs."""
        is_own = task is not None and getattr(self.task(task).budget, limit) is not None
        return shape.show_path(
            ("tasks", str(task), "budget", limit) if is_own else ("budgets", "per_run", limit)
        )

    def _type(self, task: str, key: str) -> DataType | None:
        if (task, key) not in self._types:
            written = getattr(self.task(task), key)
            with located(self.assembly.tree.problem(("tasks", task, key), "")):
                found = (
                    None
                    if written is None
                    else read_type(written, self.base_dir, self._sources.files)
                )
            self._types[task, key] = found
        return self._types[task, key]
