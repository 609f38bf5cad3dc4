"""Arguments that nearly fit: a needless null is left out, and a model may correct the rest."""

from harnessweaver.contract.tools import ToolCall, ToolResult
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.run.step import Step
from harnessweaver.engine.tools.governor import InvalidArguments, not_run, shown


def without_refused_nulls(plan: Plan, call: ToolCall) -> ToolCall:
    """Done before any control sees the call, so that all of them judge what the tool will get."""
    if (tool := plan.tools.get(call.name)) is None:
        return call
    arguments = tool.schema.without_refused_nulls(call.arguments)
    return call if arguments is call.arguments else call.model_copy(update={"arguments": arguments})


def may_be_mended(step: Step, call: ToolCall) -> bool:
    """Only a model can try again, and not once a person has been asked about the call."""
    run, settings = step.run, step.run.plan.spec.tools
    turn = run.calls.turns.get((call.id, call.name))
    if settings.on_invalid_arguments != "tell_model" or turn is None:
        return False
    if run.requests.of(step.place, "approval"):
        return False
    return len({turn, *run.state.progress.mended_turns}) <= settings.max_repairs


def ask_to_mend(step: Step, call: ToolCall, invalid: InvalidArguments) -> ToolResult:
    """A turn counts once, however many of its calls were wrong: the model has heard of none yet."""
    run, progress = step.run, step.run.state.progress
    turn = run.calls.turns[call.id, call.name]
    progress.mended_turns = tuple(sorted({turn, *progress.mended_turns}))
    details = {"place": step.place, "tool": shown(call.name), "cause": "schema_invalid"}
    run.timeline.note("tool_error", details, reason=str(invalid))
    advice = "The tool was not called. Call it again with arguments that fit."
    return not_run(call, "InvalidArguments", f"{invalid}. {advice}")
