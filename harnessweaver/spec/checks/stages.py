"""Where a spec names stages, and what can be wrong with one."""

from collections.abc import Iterator

from harnessweaver.contract.stages import ApprovalStage, Stages
from harnessweaver.spec.model.sections import Guardrails, Sections
from harnessweaver.support.problems import KeyPath


def stages_in(spec: Sections) -> Iterator[tuple[KeyPath, Stages]]:
    """The stages of each part of the spec that may have some, with that part's path."""
    for rule in spec.policy.rules:
        yield ("policy", "rules", rule.id or ""), rule.stages
    for total in spec.tools.totals:
        yield ("tools", "totals", total.id or ""), total.stages
    if spec.tools.judge:
        yield ("tools", "judge"), spec.tools.judge.stages
    yield ("approvals",), spec.approvals.stages
    yield from _of_guards((), spec.guardrails)
    for name, task in spec.tasks.items():
        yield ("tasks", name, "approvals"), task.approvals.stages
        yield from _of_guards(("tasks", name), task.guardrails)


def _of_guards(path: KeyPath, guardrails: Guardrails) -> Iterator[tuple[KeyPath, Stages]]:
    for place, items in guardrails:
        for item in items:
            yield (*path, "guardrails", place, item.id), item.stages


def half_an_escalation(stage: ApprovalStage, spec: Sections) -> str | None:
    """A stage with one of the two keys, where nothing gives the other, would never pass on."""
    fallbacks = [spec.approvals, *(task.approvals for task in spec.tasks.values())]
    for given, other in (("escalate_after", "escalate_to"), ("escalate_to", "escalate_after")):
        is_lacking = all(getattr(each, other) is None for each in (stage, *fallbacks))
        if getattr(stage, given) is not None and is_lacking:
            return f"{given} needs {other} as well. Add it to this stage, or to approvals"
    return None
