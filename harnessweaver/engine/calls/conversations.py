"""Guards a conversation that a client keeps, and sends whole with each of its calls."""

from collections.abc import Sequence

from harnessweaver.contract.base import Json
from harnessweaver.contract.hooks import STAGE_HOOKS
from harnessweaver.contract.tools import ToolInfo
from harnessweaver.engine.calls.stages import from_caller, through_guards
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.tools.governor import shown
from harnessweaver.engine.tools.invocation import sanitized


async def guard_messages(run: Run, texts: Sequence[Json]) -> list[Json]:
    """All at once, so that a long conversation takes one line of the timeline for each guard."""
    return await _guarded(run, "input", await from_caller(run, list(texts)))


async def guard_results(run: Run, results: Sequence[tuple[str, Json]]) -> list[Json]:
    """Each is a tool's name and what it returned. They label the run as our own tools' would."""
    texts = await from_caller(run, [text for _, text in results])
    for number, (name, _) in enumerate(results):
        if (tool := run.plan.tools.get(name)) is None:
            run.state.label_result_of(ToolInfo(name=shown(name)), untrusted=True)
        else:
            texts[number] = await sanitized(run, tool, texts[number])
            run.state.label_result_of(tool.info, untrusted=tool.rules.output.label == "untrusted")
    return await _guarded(run, "tool_result", texts)


async def _guarded(run: Run, stage: str, texts: list[Json]) -> list[Json]:
    if not (texts and any(guard.stage == stage for guard in run.plan.guards)):
        return texts
    run.timeline.hook(STAGE_HOOKS[stage])
    return list(await through_guards(run, stage, texts))
