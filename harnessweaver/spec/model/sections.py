"""The sections of a spec, once its layers are merged."""

from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from harnessweaver.contract.base import Duration, Frozen, JsonObject
from harnessweaver.contract.enums import Band, GuardAction, HookPoint, PolicyEffect, Risk
from harnessweaver.contract.envelope import Budget
from harnessweaver.contract.policy import PolicyRule
from harnessweaver.contract.stages import Stages
from harnessweaver.spec.model.totals import SharedTotal

CEL_ENGINES = ("cel_lite", "cel.policy")
NO_SIDECAR = "guards run in the process here, and there is no sidecar. Remove this"
_ONE_CALL = "here an approval covers one call, never the rest of a run. Write call, or remove this"


def _refusing(word: str, reason: str) -> BeforeValidator:
    """For a value that the contract names, and that this implementation doesn't offer."""

    def refuse(value: Any) -> Any:
        if value == word:
            raise ValueError(reason)
        return value

    return BeforeValidator(refuse)


class Selection(Frozen):
    """Picks a provider. Every key that the section doesn't own is that provider's setting."""

    model_config = ConfigDict(extra="allow")

    use: str

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_name(cls, value: Any) -> Any:
        return {"use": value} if isinstance(value, str) else value

    @property
    def settings(self) -> JsonObject:
        return dict(self.model_extra or {})


class Item(Selection):
    """A selection in a list that merges by id. The loader sets `id` and `band`."""

    id: str = ""
    band: Band = Band.APP
    enabled: bool = True
    timeout: Duration | None = None


class MiddlewareItem(Item):
    fail_mode: Literal["open", "closed"] | None = None
    # Some of the hooks that the middleware declares; all of them by default.
    hooks: tuple[HookPoint, ...] | None = Field(default=None, min_length=1)

    def hooks_among(self, declared: Iterable[HookPoint]) -> list[HookPoint]:
        return [hook for hook in declared if self.hooks is None or hook in self.hooks]


class GuardItem(Item):
    action: GuardAction | None = None
    mode: Literal["enforce", "log_only"] = "enforce"
    fail_mode: Literal["open", "closed"] = "closed"
    parallel: bool = False
    # Redact with numbered placeholders, whose values a manifest's `restore` can give to its tool.
    reversible: bool = False
    # Who is asked when the action is `require_approval`.
    stages: Stages = ()
    where: Annotated[Literal["local"], _refusing("sidecar", NO_SIDECAR)] = "local"


class Guardrails(Frozen):
    input: tuple[GuardItem, ...] = ()
    context: tuple[GuardItem, ...] = ()
    tool_result: tuple[GuardItem, ...] = ()
    output: tuple[GuardItem, ...] = ()
    stream: tuple[GuardItem, ...] = ()


class Metadata(Frozen):
    name: str = "app"
    version: str | None = None
    owner: str | None = None
    risk_tier: str | None = None
    description: str | None = None


class Plugins(Frozen):
    local: tuple[str, ...] = ()
    allow: tuple[str, ...] | None = None


class Price(Frozen):
    input_per_mtok: Decimal = Field(ge=0)
    output_per_mtok: Decimal = Field(ge=0)
    # Unset, cached input costs what other input does, and a write for an hour what any write does.
    cached_input_per_mtok: Decimal | None = Field(default=None, ge=0)
    cache_write_per_mtok: Decimal | None = Field(default=None, ge=0)
    cache_write_1h_per_mtok: Decimal | None = Field(default=None, ge=0)


class ModelSelection(Selection):
    # The contract doesn't reserve this key, so a plugin's provider may have a setting of its name.
    max_retries: int | None = None


class Models(Frozen):
    model_config = ConfigDict(extra="allow")

    provider: str | None = None
    default: str | None = None
    aliases: dict[str, str] = {}
    allowed_aliases: tuple[str, ...] | None = None
    prices: dict[str, Price] = {}
    max_retries: int = Field(default=2, ge=0, le=10)
    # Sent, and reserved, under a daily or monthly limit when nothing else sets max_tokens.
    default_max_tokens: int = Field(default=4096, gt=0)

    @property
    def output_cap(self) -> int:
        """The most tokens of output for a request that names no limit of its own."""
        own = self.setting("max_tokens")
        return own if type(own) is int and own > 0 else self.default_max_tokens

    def setting(self, name: str) -> Any:
        """One of the provider's settings, as it is written."""
        return (self.model_extra or {}).get(name)

    def allows(self, alias: str | None, model: str | None) -> bool:
        """A model may be asked for by its own name if an allowed alias stands for it."""
        if self.allowed_aliases is None or model is None:
            return True
        if alias in self.aliases and alias not in self.allowed_aliases:
            return False
        return any(self.aliases.get(each, each) == model for each in self.allowed_aliases)

    @property
    def selection(self) -> Selection | None:
        if self.provider is None:
            return None
        shared = self.model_dump(include={"max_retries"} & self.model_fields_set)
        settings = {**(self.model_extra or {}), **shared, "use": self.provider}
        return ModelSelection.model_validate(settings)


class Prompts(Frozen):
    dir: str = "prompts"


class ValidationRule(Frozen):
    id: str = ""
    when: str
    message: str | None = None


class Validation(Frozen):
    max_repairs: int = Field(default=1, ge=0)
    on_failure: Literal["block", "escalate"] = "block"
    rules: tuple[ValidationRule, ...] = ()


class Tools(Frozen):
    manifests: tuple[str, ...] = ()
    require_manifest: bool = True
    trifecta: Literal["require_approval", "block", "off"] = "require_approval"
    approval_by_risk: dict[Risk, Literal["required", "none"]] = {}
    max_output_bytes: int = Field(default=20_000, gt=0)
    on_invalid_arguments: Literal["block", "tell_model"] = "block"
    # Under `tell_model`: in how many of a run's turns the model may get arguments wrong.
    max_repairs: int = Field(default=3, ge=0)
    judge: GuardItem | None = None
    totals: tuple[SharedTotal, ...] = ()


class Policy(Selection):
    use: str = "cel_lite"
    default_effect: PolicyEffect = PolicyEffect.ALLOW
    rules: tuple[PolicyRule, ...] = ()

    @property
    def settings(self) -> JsonObject:
        return {**super().settings, "default_effect": self.default_effect, "rules": self.rules}


class Approvals(Selection):
    use: str = "memory"
    # Channels that are told as well as `use`.
    notify: tuple[Selection, ...] = ()
    grant_scope: Annotated[Literal["call"], _refusing("run", _ONE_CALL)] = "call"
    approver_role: str | None = None
    timeout: Duration | None = timedelta(hours=24)
    on_timeout: Literal["escalate", "reject"] = "escalate"
    on_reject: Literal["block", "continue"] = "block"
    quorum: int = Field(default=1, ge=1)
    allow_self: bool = False
    escalate_after: Duration | None = None
    escalate_to: str | None = None
    # Who is asked by a control that names nobody itself.
    stages: Stages = ()
    # Whether controls that name different roles need different people.
    distinct_approvers: bool = Field(default=False, exclude_if=lambda distinct: not distinct)


class TaskApprovals(Frozen):
    """Unset fields fall back to the spec's `approvals`."""

    tools: tuple[str, ...] = ()
    approver_role: str | None = None
    timeout: Duration | None = None
    on_timeout: Literal["escalate", "reject"] | None = None
    on_reject: Literal["block", "continue"] | None = None
    quorum: int | None = Field(default=None, ge=1)
    allow_self: bool | None = None
    escalate_after: Duration | None = None
    escalate_to: str | None = None
    stages: Stages = ()
    distinct_approvers: bool | None = Field(default=None, exclude_if=lambda given: given is None)


class Notifications(Frozen):
    run_ended: Selection | None = None


class BudgetSection(Budget):
    overridable: tuple[
        Literal["max_usd", "max_tokens", "max_model_calls", "max_tool_calls", "deadline"], ...
    ] = ()


class Budgets(Frozen):
    per_run: BudgetSection = Field(default_factory=BudgetSection)
    # What to do about a `max_usd` over a model that has no known price.
    unpriced: Literal["warn", "refuse"] = "warn"


class Stage(Item):
    threshold: float | None = Field(default=None, ge=0, le=1)


class Router(Frozen):
    options: tuple[str, ...] = ()
    default: str | None = None
    cascade: tuple[Stage, ...] = ()


class ContextSource(Selection):
    use: str = "memory"
    label: Literal["untrusted", "trusted"] = "untrusted"
    max_items: int | None = Field(default=None, gt=0)
    max_tokens: int | None = Field(default=None, gt=0)
    require_acl: bool = False


class MemorySection(Selection):
    use: str = "memory"
    default_ttl: Duration | None = None


class Threads(Frozen):
    """How much of a conversation a turn is given. Whole turns are left out, the oldest first."""

    max_turns: int = Field(default=20, ge=0, le=1_000)
    max_chars: int = Field(default=200_000, gt=0)


class State(Selection):
    use: str = "memory"
    record: bool = False


class Observability(Selection):
    use: str = "otel.sdk"
    exporter: Literal["none", "console", "otlp"] = "none"
    endpoint: str | None = None
    service_name: str | None = None
    configure_sdk: bool = False
    capture_content: bool = False
    # How often metrics are sent.
    export_interval: Duration | None = Field(default=None, gt=timedelta(0))


class OnlineEvals(Frozen):
    sample_rate: float = Field(default=0, ge=0, le=1)
    graders: tuple[str | JsonObject, ...] = ()


class Evals(Frozen):
    """Every key but `online` is a task's name, with the paths of its datasets."""

    model_config = ConfigDict(extra="allow")

    __pydantic_extra__: dict[str, tuple[str, ...]] = Field(init=False)

    online: OnlineEvals | None = None

    @property
    def suites(self) -> dict[str, tuple[str, ...]]:
        return dict(self.__pydantic_extra__)


class Task(Frozen):
    version: str | None = None
    description: str | None = None
    runner: Selection = Field(default_factory=lambda: Selection(use="direct"))
    # A built-in type's name, a `module:attribute` reference, or a JSON Schema.
    input: str | JsonObject | SkipJsonSchema[type[Any]] | None = None
    output: str | JsonObject | SkipJsonSchema[type[Any]] | None = None
    model: str | None = None
    prompt: str | None = None
    # Whether an answer that a limit cut off is used as it is, rather than stopping the run.
    allow_truncated: bool = False
    tools: tuple[str, ...] = ()
    budget: BudgetSection = Field(default_factory=BudgetSection)
    approvals: TaskApprovals = Field(default_factory=TaskApprovals)
    guardrails: Guardrails = Field(default_factory=Guardrails)
    middleware: tuple[MiddlewareItem, ...] = ()


class Sections(Frozen):
    metadata: Metadata = Field(default_factory=Metadata)
    plugins: Plugins = Field(default_factory=Plugins)
    models: Models = Field(default_factory=Models)
    prompts: Prompts = Field(default_factory=Prompts)
    middleware: tuple[MiddlewareItem, ...] = ()
    guardrails: Guardrails = Field(default_factory=Guardrails)
    validation: Validation = Field(default_factory=Validation)
    tools: Tools = Field(default_factory=Tools)
    policy: Policy = Field(default_factory=Policy)
    approvals: Approvals = Field(default_factory=Approvals)
    notifications: Notifications = Field(default_factory=Notifications)
    budgets: Budgets = Field(default_factory=Budgets)
    routing: dict[str, Router] = {}
    context: dict[str, ContextSource] = {}
    memory: MemorySection = Field(default_factory=MemorySection)
    threads: Threads = Field(default_factory=Threads)
    state: State = Field(default_factory=State)
    observability: Observability = Field(default_factory=Observability)
    evals: Evals = Field(default_factory=Evals)
    tasks: dict[str, Task] = {}


class HarnessSpec(Sections):
    """A spec as one document, in its long forms. Only `load_spec` merges and checks it."""

    api_version: Literal["harnessweaver/v1"] = Field(default="harnessweaver/v1", alias="apiVersion")
    kind: Literal["Harness"] = "Harness"
    extends: tuple[str, ...] = ()
