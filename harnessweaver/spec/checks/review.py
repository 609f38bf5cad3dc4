"""A second look at a spec that loads: do its rules do what their author meant?

Nothing here stops a spec from loading, so a profile that was published keeps governing. `spec
validate` warns of all of it, and the dashboard won't publish a draft with any of the `problems`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harnessweaver.contract.enums import PolicyEffect
from harnessweaver.contract.policy import PolicyRule
from harnessweaver.contract.stages import Stages
from harnessweaver.spec.checks.conditions import (
    Doubt,
    ExpressionCheck,
    fields_at,
    tools_matching,
    unknown_role,
    unknown_tool,
)
from harnessweaver.spec.checks.idle import idle_values
from harnessweaver.spec.checks.stages import stages_in
from harnessweaver.spec.checks.surroundings import KnownTool, Surroundings
from harnessweaver.spec.model.sections import CEL_ENGINES
from harnessweaver.spec.model.totals import Total
from harnessweaver.support.cel_tree import parse_tree
from harnessweaver.support.problems import KeyPath, Problem
from harnessweaver.support.yamlfiles import Document

if TYPE_CHECKING:
    from harnessweaver.spec.effective import EffectiveSpec

_ROLE_KEYS = ("approver_role", "escalate_to")
_FAILURES = {PolicyEffect.DENY: "refuse", PolicyEffect.REQUIRE_APPROVAL: "stop for approval"}

_Found = Iterator[tuple[KeyPath, Doubt]]


@dataclass
class Review:
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    def add(self, found: _Found, at: Callable[[KeyPath, str], Problem]) -> None:
        for path, doubt in found:
            (self.problems if doubt.is_mistake else self.warnings).append(at(path, doubt.message))


def review(spec: "EffectiveSpec", around: Surroundings) -> Review:
    result, at = Review(), spec.assembly.tree.problem
    result.add(_of_sections(spec, around), at)
    for tool in around.tools:
        if (manifest := spec.manifests.get(tool.name)) is None:
            continue
        file = spec.manifest_files.get(tool.name)
        document = file.document if file else Document(f"tool {tool.name}", None)
        if approval := manifest.spec.approval:
            path = ("spec", "approval")
            check = ExpressionCheck(around, "stop for approval")
            doubts = check.doubts(approval.when, [tool]) if approval.when else []
            result.add(_at((*path, "when"), doubts), document.problem)
            result.add(_of_stages(path, approval.stages, [tool], around), document.problem)
        for index, total in enumerate(manifest.spec.totals):
            found = _of_total(("spec", "totals", index), total, [tool], around)
            result.add(found, document.problem)
    result.warnings += [at(path, message) for path, message in idle_values(spec.sections)]
    return result


def _at(path: KeyPath, doubts: Iterable[Doubt]) -> _Found:
    return ((path, doubt) for doubt in doubts)


def _of_sections(spec: "EffectiveSpec", around: Surroundings) -> _Found:
    for rule in spec.policy.rules if spec.policy.use in CEL_ENGINES else ():
        yield from _of_rule(("policy", "rules", rule.id or ""), rule, around)
    for total in spec.tools.totals:
        path: KeyPath = ("tools", "totals", total.id or "")
        # Loading has compared these with an app's own manifests. A profile alone has none.
        for index, name in enumerate(() if spec.manifests else total.tools):
            yield from _at((*path, "tools", index), unknown_tool(name, around))
        yield from _of_total(
            path, total, [t for t in around.tools if t.name in total.tools], around
        )
    yield from _of_roles(("approvals",), spec.approvals, around)
    for path, stages in stages_in(spec.sections):
        if path[:2] not in (("policy", "rules"), ("tools", "totals")):
            # These serve whichever call asks, so a stage that can't be evaluated is no surprise.
            yield from _of_stages(path, stages, around.tools, around, failure=None)


def _of_rule(path: KeyPath, rule: PolicyRule, around: Surroundings) -> _Found:
    tools = around.tools if rule.hook == "tool.before" else []
    check = ExpressionCheck(around, _FAILURES.get(rule.effect))
    doubts = check.doubts(rule.when, tools, are_named=False)
    matching = tools_matching(rule.when, tools)
    read = {node.path for node in tree.walk()} if (tree := parse_tree(rule.when)) else set()
    if rule.hook == "run.start" and (of_call := read & {("tool",), ("args",)}):
        message = f"When a run starts there is no {min(of_call)[0]} yet. Remove `hook: run.start`."
        doubts.append(Doubt(message))
    # A rule about a kind of tool, such as the critical ones, is also for those that come later.
    elif ("tool", "name") in read and around.has_every_tool and not (matching or doubts):
        doubts.append(Doubt("No call of any tool fits this rule, so it has no effect.", False))
    yield from _at((*path, "when"), doubts)
    yield from _of_roles(path, rule, around)
    # Until the rule's own mistake is mended, its stages would seem to reach the wrong tools.
    yield from _of_stages(path, rule.stages, [] if doubts else matching, around)


def _of_total(
    path: KeyPath, total: Total, tools: Sequence[KnownTool], around: Surroundings
) -> _Found:
    check = ExpressionCheck(around, "refuse" if total.over == "block" else "stop for approval")
    for key, source in (("sum", total.sum), ("by", total.by)):
        yield from _at((*path, key), check.doubts(source, tools) if source else ())
    summed = tree.path if (tree := parse_tree(total.sum)) else ()
    for tool in tools if summed[:1] == ("args",) else ():
        found, rest = fields_at(summed, tool)
        if not rest and found.types and found.types.isdisjoint(("number", "string")):
            message = f"{'.'.join(summed[1:])} is not a number, so every call would count as over."
            yield (*path, "sum"), Doubt(message)
    yield from _of_roles(path, total, around)
    yield from _of_stages(path, total.stages, tools, around)


def _of_stages(
    path: KeyPath,
    stages: Stages,
    tools: Sequence[KnownTool],
    around: Surroundings,
    failure: str | None = "add this stage to",
) -> _Found:
    for index, stage in enumerate(stages):
        here = (*path, "stages", index)
        yield from _of_roles(here, stage, around)
        if stage.when is not None:
            doubts = ExpressionCheck(around, failure).doubts(stage.when, tools)
            yield from _at((*here, "when"), doubts)


def _of_roles(path: KeyPath, control: object, around: Surroundings) -> _Found:
    for key in _ROLE_KEYS:
        if role := getattr(control, key, None):
            yield from _at((*path, key), unknown_role(role, around))
            if role in around.vacant_roles:
                message = f"Nobody has the role {role} yet, so nobody could give this approval."
                yield (*path, key), Doubt(message, is_mistake=False)
