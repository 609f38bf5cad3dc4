"""A tool's manifest."""

import hashlib
import re
from datetime import timedelta
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, WithJsonSchema

from harnessweaver.contract.base import Duration, Frozen, JsonObject, parse_duration
from harnessweaver.contract.enums import Risk, SideEffect
from harnessweaver.contract.stages import NamesApprovers, Stages
from harnessweaver.contract.tools import SandboxLimits, ToolInfo, ToolSpec
from harnessweaver.spec.model.http import (
    PLACEHOLDER,
    BodyFormat,
    Method,
    ParameterSetting,
    default_body,
)
from harnessweaver.spec.model.totals import Total
from harnessweaver.support.jsonsafe import canonical_json

_UNIT_WORDS = {
    word + plural: word[0]
    for word in ("sec", "second", "min", "minute", "hr", "hour", "day")
    for plural in ("", "s")
}


class Rate(NamedTuple):
    calls: int
    window: timedelta


def _parse_rate(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return value
    match = re.fullmatch(r"(\d+)\s*/\s*(\d*)(\w+)", str(value).strip())
    if match is None:
        raise ValueError(f"{value!r} is not a rate. Write it as 10/m, 200/h or 5/30s")
    window = parse_duration(f"{match[2] or 1}{_UNIT_WORDS.get(match[3], match[3])}")
    if not window:
        raise ValueError(f"{value!r} is not a rate: its window has no length")
    return Rate(int(match[1]), window)


RateSetting = Annotated[Rate, BeforeValidator(_parse_rate), WithJsonSchema({"type": "string"})]


class RateLimits(Frozen):
    per_principal: RateSetting | None = None
    per_tenant: RateSetting | None = None


class ApprovalRule(NamesApprovers):
    """Without `when`, every call needs approval."""

    when: str | None = None
    approver_role: str | None = None
    quorum: int | None = Field(default=None, ge=1)
    reason: str | None = None
    stages: Stages = ()


class OutputRules(Frozen):
    max_bytes: int | None = Field(default=None, gt=0)
    sanitize: tuple[Literal["pii_redact", "strip_instructions"], ...] = ()
    label: Literal["untrusted", "trusted"] = "untrusted"


class McpServer(Frozen):
    """Either `command`, for stdio, or `url`, for streamable HTTP."""

    command: tuple[str, ...] = ()
    url: str | None = None
    # The tool's name on the server, where it differs from the manifest's.
    tool: str | None = None
    headers_env: dict[str, str] = {}
    pass_env: tuple[str, ...] = ()


class ManifestMetadata(Frozen):
    name: str
    version: str | None = None
    owner: str | None = None
    description: str | None = None


class ManifestSpec(Frozen):
    transport: Literal["native", "http", "code", "mcp", "client"] = "native"
    handler: str | None = None
    method: Method = "POST"
    url: str | None = None
    parameters: dict[str, ParameterSetting] = {}
    body: BodyFormat | None = None
    # The argument that is the whole body, where the arguments aren't the body's fields.
    body_arg: str | None = None
    headers: dict[str, str] = {}
    headers_env: dict[str, str] = {}
    query_env: dict[str, str] = {}
    sandbox: str = "monty.sandbox"
    code_arg: str = "code"
    limits: SandboxLimits = Field(default_factory=SandboxLimits)
    mcp: McpServer | None = None
    description: str = ""
    # A call in a sentence, for approvers. `{name}` stands for an argument.
    summary: str | None = None
    input_schema: JsonObject = {"type": "object"}
    definition_digest: str | None = None
    side_effect: SideEffect = SideEffect.NONE
    risk: Risk = Risk.LOW
    data_access: tuple[str, ...] = ()
    egress: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()
    tenants: tuple[str, ...] = ()
    enabled: bool = True
    rate_limit: RateLimits = Field(default_factory=RateLimits)
    approval: ApprovalRule | None = None
    totals: tuple[Total, ...] = ()
    # The arguments that get the real value in the place of a reversible guard's placeholder.
    restore: tuple[str, ...] = ()
    output: OutputRules = Field(default_factory=OutputRules)
    timeout: Duration = timedelta(seconds=30)
    idempotent: bool = False
    on_error: Literal["ask", "tell_model"] = "ask"

    @property
    def body_format(self) -> BodyFormat:
        return self.body or default_body(self.method)

    def path_arguments(self) -> dict[str, str]:
        """The argument that fills each placeholder of the url."""
        renamed = {
            parameter.name: argument
            for argument, parameter in self.parameters.items()
            if parameter.place == "path"
        }
        return {name: renamed.get(name, name) for name in PLACEHOLDER.findall(self.url or "")}


class ToolManifest(Frozen):
    api_version: Literal["harnessweaver/v1"] = Field(default="harnessweaver/v1", alias="apiVersion")
    kind: Literal["Tool"] = "Tool"
    metadata: ManifestMetadata
    spec: ManifestSpec

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def states_side_effect(self) -> bool:
        return "side_effect" in self.spec.model_fields_set

    def side_effect(self, *, needs_approval: bool = False) -> SideEffect:
        """A manifest that doesn't say is taken to write if the call is in any way marked risky."""
        is_risky = self.spec.approval is not None or self.spec.risk in (Risk.HIGH, Risk.CRITICAL)
        is_risky = is_risky or bool(self.spec.totals)
        # POST is not among these: it is the default, which reading tools have always used too.
        changes = self.spec.method in ("PUT", "PATCH", "DELETE")
        if not self.states_side_effect and (is_risky or changes or needs_approval):
            return SideEffect.WRITE_EXTERNAL
        return self.spec.side_effect

    def info(self) -> ToolInfo:
        shared = {"side_effect", "risk", "egress", "data_access", "scopes"}
        return ToolInfo(
            name=self.name, version=self.metadata.version, **self.spec.model_dump(include=shared)
        )

    def tool_spec(self) -> ToolSpec:
        return ToolSpec(
            name=self.name, description=self.spec.description, input_schema=self.spec.input_schema
        )


def definition_digest(tool: ToolSpec) -> str:
    """The value that a manifest's `definition_digest` pins."""
    text = canonical_json(tool.model_dump(mode="json"), ensure_ascii=True)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
