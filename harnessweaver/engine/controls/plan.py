"""Everything that governs one task under one effective spec, worked out once."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

from harnessweaver.contract.enums import Band, HookPoint, PolicyEffect
from harnessweaver.contract.hooks import STAGE_HOOKS
from harnessweaver.contract.ports import ModelProvider, PolicyEngine
from harnessweaver.contract.running import Runner, TaskDefinition
from harnessweaver.engine.controls.bus import DEFAULT_TIMEOUT_SECONDS, Link
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.controls.checks import OutputValidation, policy_at_start
from harnessweaver.engine.controls.components import Components
from harnessweaver.engine.controls.guarding import Guard
from harnessweaver.engine.controls.redaction import redactors
from harnessweaver.engine.controls.totals import RunningTotal, totals_by_tool
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.model.sections import CEL_ENGINES, GuardItem, Task

_REMEMBERED_SOURCES = 256
_INNERMOST_FIRST = (
    HookPoint.CONTEXT_AFTER,
    HookPoint.MODEL_AFTER,
    HookPoint.TOOL_AFTER,
    HookPoint.RUN_ERROR,
    HookPoint.RUN_END,
)


class Plan:
    def __init__(
        self, spec: EffectiveSpec, name: str | None, components: Components, tools: dict[str, Tool]
    ) -> None:
        self.spec = spec
        self.name = name
        self.task = Task() if name is None else spec.task(name)
        self.components = components
        self.tools = tools
        self.about = lru_cache(_REMEMBERED_SOURCES)(self._about)
        self.budget = spec.run_budget(name, None)
        self.input_type = None if name is None else spec.input_type(name)
        self.output_type = None if name is None else spec.output_type(name)
        own = dict(self.task.approvals)
        own_approvals = {k: v for k, v in own.items() if k != "tools" and v not in (None, ())}
        if "approver_role" in own_approvals and not self.in_baseline("approvals.stages"):
            # A task that names a role means that role, and not the stages of the whole spec.
            own_approvals.setdefault("stages", ())
        self.approvals = spec.approvals.model_copy(update=own_approvals)
        self.policy: PolicyEngine = components.get(spec, "PolicyEngine", spec.policy)
        self.guards = list(self._guards())
        self.middleware = self._middleware()
        self.chains = {hook: self._chain(hook) for hook in HookPoint}
        self.captures = spec.observability.capture_content
        self.policy_covers_tools = self._policy_speaks_at(HookPoint.TOOL_BEFORE)
        judge = spec.tools.judge
        self.judge = self._guard("tools.judge", "", judge) if judge and judge.enabled else None

    @cached_property
    def model(self) -> ModelProvider:
        return self.components.model(self.spec)

    @cached_property
    def totals(self) -> dict[str, list[RunningTotal]]:
        return totals_by_tool(self.spec)

    @cached_property
    def runner(self) -> Runner:
        runner: Runner = self.components.get(self.spec, "runner", self.task.runner)
        return runner

    @cached_property
    def runner_resumes(self) -> bool:
        return bool(getattr(self.spec.definition("runner", self.task.runner.use), "resumable", 0))

    @cached_property
    def redactors(self) -> list[Guard]:
        return redactors(self.spec, self.components, self.guards)

    @cached_property
    def uses_placeholders(self) -> bool:
        """Whether any task has a reversible guard, since one task may pass text to another."""
        sections = (self.spec.guardrails, *(task.guardrails for task in self.spec.tasks.values()))
        items = (
            item for each in sections for stage in STAGE_HOOKS for item in getattr(each, stage)
        )
        return any(item.reversible and item.enabled for item in items)

    @cached_property
    def definition(self) -> TaskDefinition:
        output = self.output_type
        return TaskDefinition(
            model=self.task.model,
            prompt=self.task.prompt,
            tools=self.task.tools,
            input_type=self.input_type.python if self.input_type else None,
            output_schema=None if output is None or output.is_text else output.schema,
        )

    @cached_property
    def buffers_streams(self) -> bool:
        """Whether something after the stream guards could still change or stop the answer."""
        hooks = (HookPoint.MODEL_AFTER, HookPoint.OUTPUT_BEFORE)
        if self.definition.output_schema or self.spec.validation.rules:
            return True
        if any(self.middleware[hook] for hook in hooks):
            return True
        effects = {
            stage: {
                (guard.fingerprint, guard.item.action)
                for guard in self.guards
                if guard.stage == stage and guard.enforces
            }
            for stage in ("stream", "output")
        }
        return not effects["output"] <= effects["stream"]

    def _about(self, source: str | None, band: Band | None = None) -> Mapping[str, Any]:
        """Which control this is and where the spec sets it, for an error's details."""
        if source is None:
            return {}
        path = f"tasks.{self.name}.{source}" if band == Band.TASK else source
        origin = self.spec.origin(path)
        band = band or (origin.band if origin else None)
        found = {"source": source, "band": band, "origin": origin}
        return {name: str(value) for name, value in found.items() if value is not None}

    def tool_output_limit(self, own: int | None) -> int:
        """A manifest's own limit wins, unless it would loosen one that the baseline sets."""
        general = self.spec.tools.max_output_bytes
        if own is not None and own > general:
            return general if self.in_baseline("tools.max_output_bytes") else own
        return own or general

    def in_baseline(self, path: str) -> bool:
        return self.about(path).get("band") == Band.BASELINE

    def _guard(self, source: str, stage: str, item: GuardItem) -> Guard:
        definition: Any = self.spec.definition("Guardrail", item.use)
        provider = self.components.get(self.spec, "Guardrail", item)
        slow = definition.latency_class == "slow"
        return Guard(source, stage, item, provider, definition.deterministic, slow)

    def _guards(self) -> Iterator[Guard]:
        for stage in STAGE_HOOKS:
            items = (*getattr(self.spec.guardrails, stage), *getattr(self.task.guardrails, stage))
            for item in sorted(items, key=lambda item: list(Band).index(item.band)):
                if item.enabled:
                    yield self._guard(f"guardrails.{stage}[{item.id}]", stage, item)

    def _middleware(self) -> dict[HookPoint, list[Link]]:
        links: dict[HookPoint, list[Link]] = {hook: [] for hook in HookPoint}
        for item in (*self.spec.middleware, *self.task.middleware):
            if not item.enabled:
                continue
            definition: Any = self.spec.definition("middleware", item.use)
            target = self.components.get(self.spec, "middleware", item, scope=item.id)
            timeout = item.timeout or definition.timeout
            link = Link(
                f"middleware[{item.id}]",
                item.band,
                _given_the_envelope(target),
                fails_open=(item.fail_mode or definition.fail_mode) == "open",
                timeout=timeout.total_seconds() if timeout else DEFAULT_TIMEOUT_SECONDS,
            )
            for hook in item.hooks_among(definition.hooks):
                links[hook].append(link)
        return {hook: _by_band(each) for hook, each in links.items()}

    def _chain(self, hook: HookPoint) -> tuple[Link, ...]:
        guards = [guard.link() for guard in self.guards if STAGE_HOOKS[guard.stage] == hook]
        if hook in _INNERMOST_FIRST:
            return tuple(_by_band([*reversed(self.middleware[hook]), *guards], reverse=True))
        chain = _by_band([*guards, *self.middleware[hook]])
        if hook == HookPoint.OUTPUT_BEFORE and (self.output_type or self.spec.validation.rules):
            # First, so that the guards see the parsed value rather than its JSON text.
            validation = OutputValidation(self.output_type, self.spec.validation, self.in_baseline)
            chain.insert(0, Link("validation", Band.PLATFORM, validation))
        if hook == HookPoint.RUN_START and self._policy_speaks_at(hook):
            chain.append(Link("policy", Band.PLATFORM, partial(policy_at_start, self.policy)))
        return tuple(chain)

    def _policy_speaks_at(self, hook: HookPoint) -> bool:
        policy = self.spec.policy
        if policy.use not in CEL_ENGINES:
            return True
        if hook == HookPoint.TOOL_BEFORE and policy.default_effect != PolicyEffect.ALLOW:
            return True
        return any(rule.hook == hook for rule in policy.rules)


def _by_band(links: Sequence[Link], *, reverse: bool = False) -> list[Link]:
    return sorted(links, key=lambda link: list(Band).index(link.band), reverse=reverse)


def _given_the_envelope(target: Any) -> Any:
    return lambda event, state: target(event, state.env)
