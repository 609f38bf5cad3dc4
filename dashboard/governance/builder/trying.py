"""What would become of one call under a draft. The engine answers, on a store of its own."""

from dataclasses import dataclass
from typing import Literal

from dashboard.core.errors import WrongState
from dashboard.core.served import runtimes
from dashboard.governance.builder.drafting import PROFILE
from dashboard.governance.controls import read_profiles, with_version
from dashboard.governance.profiles import draft_version, editable_profile
from dashboard.tenancy.access import Actor
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.envelope import Labels
from harnessweaver.contract.errors import RunBlocked, SpecError, ValidationFailed
from harnessweaver.contract.requests import Requirement
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine import Runtime
from harnessweaver.engine.lifecycle.dryrun import requirements_of
from harnessweaver.engine.lifecycle.starting import Start
from harnessweaver.providers.builtin.stores.memory import MemoryStore
from harnessweaver.support.schema_fields import SchemaField

MOST_REPEATS = 100


@dataclass(frozen=True, slots=True)
class Verdict:
    app: str
    task: str | None
    decision: Literal["allow", "require_approval", "block"]
    # Why it is blocked.
    reason: str = ""
    requirements: tuple[Requirement, ...] = ()


class DryRun:
    """The apps of this process that have a tool, under the tenant's draft or another `text`."""

    def __init__(self, actor: Actor, tool: str, text: str | None = None) -> None:
        self._actor, self._tool = actor, tool
        candidate = draft_version(editable_profile(actor, PROFILE))
        candidate.text = candidate.text if text is None else text
        stored = with_version(read_profiles(actor.tenant), candidate)
        try:
            self._runtimes = [
                Runtime(real.spec.with_stored(stored), store=MemoryStore(), rehearses_for=real)
                for real in runtimes().values()
                if tool in real.spec.manifests
            ]
        except SpecError as error:
            message = f"The draft doesn't load, so it can't be tried. {error.message}"
            raise WrongState(message) from None
        if not self._runtimes:
            raise WrongState("No app of this server has a manifest for that tool to try it on.")

    async def verdicts(self, arguments: JsonObject, repeats: int = 0) -> list[Verdict]:
        """One for each app. Totals count only `repeats`: how often the same call was just made.

        Raises ValidationFailed, with `errors`, if the arguments don't fit the tool.
        """
        earlier = [
            ToolCall(id=str(n), name=self._tool, arguments=arguments) for n in range(repeats)
        ]
        return [await self._verdict(runtime, arguments, earlier) for runtime in self._runtimes]

    async def _verdict(
        self, runtime: Runtime, arguments: JsonObject, earlier: list[ToolCall]
    ) -> Verdict:
        app, tool = runtime.app, self._tool
        task = next((name for name, each in runtime.spec.tasks.items() if tool in each.tools), None)
        start = Start(task, None, self._actor.principal, self._actor.tenant)
        try:
            asked = await requirements_of(runtime, start, tool, arguments, Labels(), earlier)
        except RunBlocked as block:
            if block.details.get("code") == "schema_invalid":
                raise ValidationFailed(block.message, errors=block.details["errors"]) from None
            return Verdict(app, task, "block", block.message)
        return Verdict(app, task, "require_approval" if asked else "allow", "", tuple(asked))


def sample_of(field: SchemaField, depth: int = 0) -> Json:
    """Something to start from, so that only the argument in question has to be typed."""
    schema = field.schema if isinstance(field.schema, dict) else {}
    for given in (schema.get("examples") or [schema.get("default")], field.choices):
        if given and given[0] is not None:
            return given[0]
    if (fields := field.fields) and depth < 4:
        return {
            name: sample_of(each, depth + 1) for name, each in fields.items() if each.is_required
        }
    if "number" in field.types:
        return min(max(100, schema.get("minimum", 0)), schema.get("maximum", float("inf")))
    if "string" in field.types:
        return "" if "format" in schema or "pattern" in schema else "Example"
    return False if "boolean" in field.types else [] if "array" in field.types else {}
