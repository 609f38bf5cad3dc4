"""What is checked once the layers are merged, so that mistakes show at load and not in a run."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.stages import Stages
from harnessweaver.plugins.decorators import ProviderDef, RunnerDef
from harnessweaver.spec.checks.graders import check_grader
from harnessweaver.spec.checks.httptools import request_mistakes, unfilled_placeholder
from harnessweaver.spec.checks.prices import unpriced_budgets
from harnessweaver.spec.checks.reach import check_reach
from harnessweaver.spec.checks.stages import half_an_escalation, stages_in
from harnessweaver.spec.checks.totals import total_mistakes, unknown_tools
from harnessweaver.spec.model import shape
from harnessweaver.spec.model.manifest import ToolManifest
from harnessweaver.spec.model.sections import CEL_ENGINES, Models, Observability, Selection, Task
from harnessweaver.spec.model.selections import Choice, choices_in
from harnessweaver.spec.model.settings import configure
from harnessweaver.support.expressions import (
    POLICY_VARIABLES,
    VALIDATION_VARIABLES,
    Expression,
)
from harnessweaver.support.problems import (
    KeyPath,
    Problem,
    keys_of,
    located,
    nearest,
    problems_in,
    refusal,
    suggest,
)
from harnessweaver.support.references import import_reference
from harnessweaver.support.schemas import Schema
from harnessweaver.support.signatures import KEY_PARAMETER, signature_error, signature_of
from harnessweaver.support.yamlfiles import Document

if TYPE_CHECKING:
    from harnessweaver.spec.effective import EffectiveSpec


class Checker:
    """Gathers every mistake before raising, so that one load shows them all."""

    def __init__(self, spec: "EffectiveSpec", stand_in_deciders: Collection[str]) -> None:
        self._spec = spec
        self._at = spec.assembly.tree.problem
        self._stand_ins = stand_in_deciders
        self._errors: list[SpecError] = []
        self._warnings: list[Problem] = []

    def run(self) -> tuple[Problem, ...]:
        """The warnings. The error, if any, has the class of the first mistake."""
        self._expressions()
        # Stop here if an expression is wrong, since the providers that compile it would report the
        # same mistake again.
        self._raise_any()
        for choice in choices_in(self._spec.sections):
            self._choice(choice)
        self._idle_settings()
        self._routers()
        self._evals()
        self._shared_totals()
        for manifest in self._spec.manifests.values():
            self._manifest(manifest)
        for name, task in self._spec.tasks.items():
            self._task(name, task)
            self._task_tools(name, task)
        for problem in unpriced_budgets(self._spec):
            if self._spec.budgets.unpriced == "refuse":
                self._refuse(problem)
            else:
                self._warnings.append(problem)
        self._raise_any()
        return tuple(self._warnings)

    def _raise_any(self) -> None:
        if self._errors:
            problems = [problem for error in self._errors for problem in problems_in(error)]
            raise refusal(problems, type(self._errors[0])) from self._errors[0].__cause__

    @contextmanager
    def _checking(self, place: Problem) -> Iterator[None]:
        try:
            with located(place):
                yield
        except SpecError as error:
            self._errors.append(error)

    def _refuse(self, problem: Problem) -> None:
        self._errors.append(refusal([problem]))

    def _compile(self, path: KeyPath, source: str, variables: Collection[str]) -> None:
        with self._checking(self._at((*path, "when"), "")):
            Expression(source, variables)

    def _expressions(self) -> None:
        spec = self._spec
        for rule in spec.policy.rules if spec.policy.use in CEL_ENGINES else ():
            self._compile(("policy", "rules", rule.id or ""), rule.when, POLICY_VARIABLES)
        for path, stages in stages_in(spec.sections):
            self._stages(stages, path, self._at)
        for check in spec.validation.rules:
            self._compile(("validation", "rules", check.id), check.when, VALIDATION_VARIABLES)

    def _stages(self, stages: Stages, path: KeyPath, at: Callable[[KeyPath, str], Problem]) -> None:
        for index, stage in enumerate(stages):
            if stage.when is not None:
                with self._checking(at((*path, "stages", index, "when"), "")):
                    Expression(stage.when, POLICY_VARIABLES)
            if mistake := half_an_escalation(stage, self._spec.sections):
                self._refuse(at((*path, "stages", index), mistake))

    def _choice(self, choice: Choice) -> None:
        path, kind, selection = choice
        if kind == "Decider" and selection.use in self._stand_ins:
            return
        definition = self._spec.definition(kind, selection.use)
        with self._checking(self._at(path, "")):
            config = self._configure(choice)
            # A routing stage names its Embedder among its own settings.
            if kind == "Decider" and hasattr(encoder := getattr(config, "encoder", None), "use"):
                self._encoder((*path, "encoder"), encoder)
        if isinstance(definition, RunnerDef):
            with self._checking(self._at(path, "")):
                check_reach(self._spec, definition, str(path[1]))
        if isinstance(definition, ProviderDef) and (missing := definition.missing_methods()):
            message = f"{selection.use} lacks methods of the {kind} port: {', '.join(missing)}"
            self._warnings.append(self._at(path, message))
        is_staged = kind == "Guardrail" and shape.is_item_list(path[:-1])
        stages = definition.stages if is_staged and isinstance(definition, ProviderDef) else ()
        if stages and path[-2] not in stages:
            message = f"{selection.use} is meant for the stages {', '.join(stages)}"
            self._warnings.append(self._at(path, message))

    def _configure(self, choice: Choice) -> BaseModel | None:
        return configure(
            self._spec.definition(choice.kind, choice.selection.use),
            choice.selection,
            self._spec.base_dir,
            lambda inner, message: self._at((*choice.path, *inner), message),
            keys_of(shape.model_at(choice.path) or Selection),
        )

    def _encoder(self, path: KeyPath, encoder: Any) -> None:
        selection = Selection.model_validate(
            {**getattr(encoder, "settings", {}), "use": encoder.use}
        )
        with located(self._at(path, "")):
            self._configure(Choice(path, "Embedder", selection))

    def _idle_settings(self) -> None:
        """Look for misspelt keys in the sections that have no provider to check them."""
        spec = self._spec
        idle: list[tuple[str, Models | Observability]] = []
        if spec.models.provider is None:
            idle.append(("models", spec.models))
        if not spec.observability.configure_sdk:
            idle.append(("observability", spec.observability))
        for name, section in idle:
            valid = keys_of(type(section))
            is_plain = name == "observability" and "use" not in section.model_fields_set
            for key in section.model_extra or ():
                if is_plain or nearest(key, valid, cutoff=0.75):
                    self._refuse(
                        self._at((name, key), f"unknown key {key!r}.{suggest(key, valid)}")
                    )

    def _routers(self) -> None:
        for name, router in self._spec.routing.items():
            if router.options and router.default and router.default not in router.options:
                hint = suggest(router.default, router.options)
                message = f"{router.default!r} is not one of the options.{hint}"
                self._refuse(self._at(("routing", name, "default"), message))

    def _evals(self) -> None:
        spec = self._spec
        for task, paths in spec.evals.suites.items():
            if task not in spec.tasks:
                hint = suggest(task, [*spec.tasks, "online"])
                self._refuse(self._at(("evals", task), f"there is no task {task!r}.{hint}"))
            for index, path in enumerate(paths):
                if "*" not in path and not (spec.base_dir / path).exists():
                    self._warnings.append(
                        self._at(("evals", task, index), f"{path} does not exist")
                    )
        for index, grader in enumerate(spec.evals.online.graders if spec.evals.online else ()):
            with self._checking(self._at(("evals", "online", "graders", index), "")):
                for found in check_grader(spec, grader):
                    if isinstance(found, ProviderDef) and not found.deterministic:
                        message = f"An online grader must be deterministic, and {found.name} isn't."
                        raise SpecError(message)

    def _shared_totals(self) -> None:
        for total in self._spec.tools.totals:
            path = ("tools", "totals", total.id or "")
            for key, mistake in total_mistakes(total):
                self._refuse(self._at((*path, key), mistake))
            # A stored profile serves many apps, each with other tools, so there it is no error.
            is_stored = self._spec.assembly.tree.mark((*path, "tools")).layer.is_stored
            for index, message, is_typo in unknown_tools(self._spec, total):
                problem = self._at((*path, "tools", index), message)
                if is_typo and not is_stored:
                    self._refuse(problem)
                elif is_typo or not is_stored:
                    self._warnings.append(problem)

    def _manifest(self, manifest: ToolManifest) -> None:
        tool = manifest.spec
        file = self._spec.manifest_files.get(manifest.name)
        is_file = file is not None and file.manifest is manifest
        document = file.document if file and is_file else Document(f"tool {manifest.name}", None)
        with self._checking(document.problem(("spec", "input_schema"), "")):
            Schema(tool.input_schema)
        if tool.approval and tool.approval.when is not None:
            with self._checking(document.problem(("spec", "approval", "when"), "")):
                Expression(tool.approval.when, POLICY_VARIABLES)
        for index, total in enumerate(tool.totals):
            for key, mistake in total_mistakes(total, tool.totals[:index]):
                self._refuse(document.problem(("spec", "totals", index, key), mistake))
            self._stages(total.stages, ("spec", "totals", index), document.problem)
        if tool.approval:
            self._stages(tool.approval.stages, ("spec", "approval"), document.problem)
        is_gated = any(manifest.name in task.approvals.tools for task in self._spec.tasks.values())
        is_gated |= any(manifest.name in total.tools for total in self._spec.tools.totals)
        if manifest.side_effect(needs_approval=is_gated) != tool.side_effect:
            advice = (
                f"{manifest.name} is marked as risky but has no side_effect, so it counts as a "
                "write. Add `side_effect: write_external`, or `side_effect: read` if it only reads"
            )
            self._warnings.append(document.problem(("spec",), advice))
        offered = tool.input_schema.get("properties")
        for argument in tool.restore:
            if isinstance(offered, dict) and argument not in offered:
                with self._checking(document.problem(("spec", "restore"), "")):
                    hint = suggest(argument, offered)
                    raise SpecError(f"input_schema has no argument named {argument}.{hint}")
        if is_file and tool.enabled and tool.transport == "http":
            for keys, mistake in request_mistakes(tool):
                with self._checking(document.problem(("spec", *keys), "")):
                    raise SpecError(mistake)
        if is_file and tool.enabled:
            key = {"http": "url", "code": "sandbox", "mcp": "mcp"}.get(tool.transport, "handler")
            with self._checking(document.problem(("spec", key), "")):
                if doubt := self._transport(manifest):
                    self._warnings.append(document.problem(("spec", key), doubt))

    def _transport(self, manifest: ToolManifest) -> str | None:
        """Check how a tool is run.

        A problem with its handler is returned as a warning, since a test may replace the handler.
        Any other problem is raised.
        """
        tool = manifest.spec
        match tool.transport:
            case "native" if tool.handler:
                handler = import_reference(tool.handler, self._spec.base_dir)
                if not callable(handler):
                    raise SpecError(f"{tool.handler} is not a function.")
                return _mismatch(handler, tool.input_schema)
            case "native" if any(
                manifest.name in task.tools and task.runner.use == "direct"
                for task in self._spec.tasks.values()
            ):
                return (
                    'a task offers this tool, and it has no handler. Name one as "module:function"'
                )
            case "client" if tool.handler:
                raise SpecError("The client runs this tool, so it has no handler. Remove it.")
            case "http":
                return unfilled_placeholder(tool)
            case "code":
                self._spec.definition("Sandbox", tool.sandbox)
            case "mcp" if tool.mcp is None or bool(tool.mcp.command) == bool(tool.mcp.url):
                raise SpecError("An mcp tool needs either a command or a url.")
        return None

    def _task(self, name: str, task: Task) -> None:
        spec = self._spec
        with self._checking(self._at(("tasks", name, "output"), "")):
            spec.output_type(name)
        with self._checking(self._at(("tasks", name, "prompt"), "")):
            given = spec.input_type(name)
            prompt = spec.prompt(task.prompt) if task.prompt else None
            keys = given.keys if given and task.runner.use == "direct" else None
            if prompt and keys is not None:
                prompt.check_variables(["input", *keys])

    def _task_tools(self, name: str, task: Task) -> None:
        """A runner or a test may bring a tool of its own, so only a likely typo is an error."""
        manifests = self._spec.manifests
        lists: list[tuple[KeyPath, tuple[str, ...], set[str]]] = [
            (("tools",), task.tools, {*manifests}),
            (("approvals", "tools"), task.approvals.tools, {*manifests, *task.tools}),
        ]
        for keys, listed, known in lists:
            for index, tool in enumerate(listed):
                if tool in known:
                    continue
                close = nearest(tool, known - {*listed}, cutoff=0.75)
                hint = f" Did you mean {close!r}?" if close else ""
                problem = self._at(
                    ("tasks", name, *keys, index), f"{tool!r} has no manifest.{hint}"
                )
                if close and self._spec.tools.require_manifest:
                    self._refuse(problem)
                elif self._spec.tools.require_manifest:
                    self._warnings.append(problem)


def _mismatch(handler: Callable[..., Any], schema: JsonObject) -> str | None:
    if not isinstance(properties := schema.get("properties"), dict):
        return None
    names = [*properties, *signature_of(handler).parameters.keys() & {KEY_PARAMETER}]
    why = signature_error(handler, **dict.fromkeys(names))
    return why and f"the handler doesn't fit input_schema, whose properties it gets by name: {why}"
