"""The served tasks, tools and plugins, as the actor's tenant's profiles leave them.

Anyone with a grant on a task learns which controls it is under. Their conditions take an
administrator, and providers' settings, handlers and addresses are never told.
"""

from datetime import timedelta
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from dashboard.approvals.wording import SIDE_EFFECTS
from dashboard.core.served import runtimes
from dashboard.governance.controls import read_profiles
from dashboard.governance.totals import limit_in_words
from dashboard.tenancy.access import Action, Actor, allows
from harnessweaver.contract.enums import Band, PolicyEffect, Risk, SideEffect
from harnessweaver.contract.envelope import Budget
from harnessweaver.contract.governance import StoredProfiles
from harnessweaver.engine.controls.totals import totals_in
from harnessweaver.errors import SpecError
from harnessweaver.plugins.discovery import LoadedPlugin
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.model.manifest import ToolManifest
from harnessweaver.spec.model.sections import Guardrails

if TYPE_CHECKING:
    from harnessweaver.engine import Runtime


class GuardEntry(BaseModel):
    stage: str
    id: str
    use: str
    band: Band
    action: str | None
    enforced: bool


class TaskEntry(BaseModel):
    name: str
    version: str | None
    description: str | None
    runner: str
    model: str | None
    tools: list[str]
    approves: list[str] = Field(description="The tools that need approval in this task.")
    guards: list[GuardEntry]
    middleware: list[str]
    budget: Budget
    may_run: bool


class StageEntry(BaseModel):
    role: str | None
    quorum: int
    always: bool


class ApprovalEntry(BaseModel):
    always: bool
    when: str | None
    role: str | None
    quorum: int | None
    # If there are any, they are asked in the place of `role`.
    stages: list[StageEntry]
    reason: str | None


class RateEntry(BaseModel):
    per: str
    calls: int
    window: timedelta


class ToolEntry(BaseModel):
    name: str
    version: str | None
    description: str
    enabled: bool
    transport: str
    risk: Risk
    side_effect: SideEffect
    idempotent: bool
    scopes: tuple[str, ...]
    approval: ApprovalEntry | None
    rate_limits: list[RateEntry]
    # The limit of each of its running totals, in words. For administrators only.
    totals: list[str]

    @property
    def effect(self) -> str:
        return SIDE_EFFECTS[self.side_effect]


class RuleEntry(BaseModel):
    id: str | None
    effect: PolicyEffect
    reason: str | None
    when: str | None
    band: Band | None


class PluginEntry(BaseModel):
    namespace: str
    version: str
    description: str | None
    offers: dict[str, list[str]]


class AppEntry(BaseModel):
    name: str
    description: str | None
    problem: str | None = Field(default=None, description="Why it doesn't load for this tenant.")
    level: str | None = None
    tasks: list[TaskEntry] = []
    tools: list[ToolEntry] = []
    rules: list[RuleEntry] = []
    default_effect: PolicyEffect | None = None
    plugins: list[PluginEntry] = []


def read_catalogue(actor: Actor) -> list[AppEntry]:
    """The apps in which the actor has a grant on some task; for an administrator, all."""
    profiles = read_profiles(actor.tenant)
    return [
        _app(actor, runtime, profiles)
        for runtime in runtimes().values()
        if actor.is_admin or _known_tasks(actor, runtime.spec)
    ]


def _known_tasks(actor: Actor, spec: EffectiveSpec) -> list[str]:
    return [name for name in spec.tasks if any(allows(actor, action, name) for action in Action)]


def _app(actor: Actor, runtime: "Runtime", profiles: StoredProfiles) -> AppEntry:
    name, description = runtime.app, runtime.spec.metadata.description
    try:
        spec = runtime.plans.spec(profiles)
    except SpecError as error:
        problem = error.message if actor.is_admin else "An administrator can see why."
        return AppEntry(name=name, description=description, problem=problem)
    offered = {
        tool.name: tool
        for tool in spec.manifests.values()
        if not tool.spec.tenants or actor.tenant in tool.spec.tenants
    }
    tasks = [_task(actor, spec, task, offered) for task in _known_tasks(actor, spec)]
    used = {tool for task in tasks for tool in task.tools}
    return AppEntry(
        name=name,
        description=description,
        level=spec.level.level,
        tasks=tasks,
        tools=[
            _tool(actor, spec, tool)
            for tool in offered.values()
            if actor.is_admin or tool.name in used
        ],
        rules=[
            RuleEntry(
                **rule.model_dump(include={"id", "effect", "reason"}),
                when=rule.when if actor.is_admin else None,
                band=origin.band if (origin := spec.origin(f"policy.rules[{rule.id}]")) else None,
            )
            for rule in spec.policy.rules
        ],
        default_effect=spec.policy.default_effect,
        plugins=[_plugin(loaded) for loaded in spec.registry.loaded],
    )


def _task(
    actor: Actor, spec: EffectiveSpec, name: str, offered: dict[str, ToolManifest]
) -> TaskEntry:
    task = spec.tasks[name]
    guards = [
        GuardEntry(
            stage=stage,
            enforced=guard.mode == "enforce",
            **guard.model_dump(include={"id", "use", "band", "action"}),
        )
        for stage in Guardrails.model_fields
        for guard in (*getattr(spec.guardrails, stage), *getattr(task.guardrails, stage))
        if guard.enabled
    ]
    model = task.model or spec.models.default
    return TaskEntry(
        name=name,
        version=task.version,
        description=task.description,
        runner=task.runner.use,
        model=model and spec.models.aliases.get(model, model),
        tools=[tool for tool in task.tools if tool in offered or tool not in spec.manifests],
        approves=list(task.approvals.tools),
        guards=guards,
        middleware=[item.id for item in (*spec.middleware, *task.middleware) if item.enabled],
        budget=spec.run_budget(name),
        may_run=allows(actor, Action.RUN, name),
    )


def _tool(actor: Actor, spec: EffectiveSpec, tool: ToolManifest) -> ToolEntry:
    own, rule = tool.spec, tool.spec.approval
    by_risk = spec.tools.approval_by_risk.get(own.risk) == "required"
    approval = None
    if rule or by_risk:
        names_nobody = not (rule and (rule.approver_role or rule.quorum))
        stages = (rule.stages if rule else ()) or (spec.approvals.stages if names_nobody else ())
        may_skip_all = bool(rule and rule.stages) and all(stage.when for stage in stages)
        approval = ApprovalEntry(
            stages=[
                StageEntry(
                    role=stage.approver_role or spec.approvals.approver_role,
                    quorum=stage.quorum or spec.approvals.quorum,
                    always=stage.when is None,
                )
                for stage in stages
            ],
            always=by_risk or not ((rule and rule.when) or may_skip_all),
            when=rule.when if rule and actor.is_admin else None,
            role=(rule and rule.approver_role) or spec.approvals.approver_role,
            quorum=(rule and rule.quorum) or spec.approvals.quorum,
            reason=rule.reason if rule else None,
        )
    totals = [total for total in totals_in(spec) if tool.name in total.tools]
    shared = {"enabled", "transport", "risk", "idempotent", "scopes"}
    return ToolEntry(
        name=tool.name,
        version=tool.metadata.version,
        description=tool.metadata.description or own.description,
        approval=approval,
        side_effect=tool.side_effect(needs_approval=approval is not None or bool(totals)),
        rate_limits=[
            RateEntry(per=key.removeprefix("per_"), calls=rate.calls, window=rate.window)
            for key, rate in own.rate_limit
            if rate
        ],
        totals=[limit_in_words(spec, total) for total in totals if actor.is_admin],
        **own.model_dump(include=shared),
    )


def _plugin(loaded: LoadedPlugin) -> PluginEntry:
    offers: dict[str, list[str]] = {}
    for kind, name in sorted(loaded.definitions):
        offers.setdefault(kind, []).append(name)
    plugin = loaded.plugin
    return PluginEntry(
        namespace=plugin.namespace,
        version=plugin.version,
        description=plugin.description,
        offers=offers,
    )
