"""Every place where a spec picks a provider."""

from collections.abc import Iterator
from typing import NamedTuple

from harnessweaver.spec.model.sections import Guardrails, Item, MiddlewareItem, Sections, Selection
from harnessweaver.support.problems import KeyPath


class Choice(NamedTuple):
    path: KeyPath
    # A port's name, middleware or runner.
    kind: str
    selection: Selection


def choices_in(spec: Sections) -> Iterator[Choice]:
    """Disabled items are left out, so that their plugins are never imported."""
    for choice in _all_choices(spec):
        if not isinstance(choice.selection, Item) or choice.selection.enabled:
            yield choice


def _all_choices(spec: Sections) -> Iterator[Choice]:
    if model := spec.models.selection:
        yield Choice(("models",), "ModelProvider", model)
    yield from _controls((), spec.guardrails, spec.middleware)
    if spec.tools.judge:
        yield Choice(("tools", "judge"), "Guardrail", spec.tools.judge)
    yield Choice(("policy",), "PolicyEngine", spec.policy)
    yield Choice(("approvals",), "ApprovalChannel", spec.approvals)
    for index, channel in enumerate(spec.approvals.notify):
        yield Choice(("approvals", "notify", index), "ApprovalChannel", channel)
    if spec.notifications.run_ended:
        yield Choice(
            ("notifications", "run_ended"), "ApprovalChannel", spec.notifications.run_ended
        )
    for name, router in spec.routing.items():
        for stage in router.cascade:
            yield Choice(("routing", name, "cascade", stage.id), "Decider", stage)
    for name, source in spec.context.items():
        yield Choice(("context", name), "ContextProvider", source)
    if "memory" in spec.model_fields_set:
        yield Choice(("memory",), "Memory", spec.memory)
    yield Choice(("state",), "StateStore", spec.state)
    if spec.observability.configure_sdk:
        yield Choice(("observability",), "Telemetry", spec.observability)
    for name, task in spec.tasks.items():
        yield Choice(("tasks", name, "runner"), "runner", task.runner)
        yield from _controls(("tasks", name), task.guardrails, task.middleware)


def _controls(
    parent: KeyPath, guardrails: Guardrails, middleware: tuple[MiddlewareItem, ...]
) -> Iterator[Choice]:
    for item in middleware:
        yield Choice((*parent, "middleware", item.id), "middleware", item)
    for stage, guards in guardrails:
        for guard in guards:
            yield Choice((*parent, "guardrails", stage, guard.id), "Guardrail", guard)
