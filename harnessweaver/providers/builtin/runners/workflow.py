"""The `workflow` runner: steps that start as soon as the steps they need have finished."""

import asyncio
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from harnessweaver import HookPoint, RunContext, runner
from harnessweaver.errors import RunBlocked, RunEscalated, RunSuspended
from harnessweaver.kit import Frozen, Json, as_text, to_json
from harnessweaver.providers.builtin.runners.handlers import Handler
from harnessweaver.providers.builtin.runners.session import sample_handler

_RESERVED_IDS = ("input", "feedback", "round")


class Step(Frozen):
    id: str
    handler: Handler
    needs: tuple[str, ...] = ()
    evaluator: Handler | None = None
    max_rounds: int = Field(default=3, ge=1)
    on_reject: Literal["escalate", "block", "accept"] = "escalate"


class WorkflowConfig(Frozen):
    steps: tuple[Step, ...] = Field(min_length=1)
    output: str | None = None

    @model_validator(mode="after")
    def _check_graph(self) -> Self:
        ids = [step.id for step in self.steps]
        for step in self.steps:
            if ids.count(step.id) > 1 or step.id in _RESERVED_IDS:
                raise ValueError(f"the step id {step.id!r} is taken. Give each step its own")
        for name in (*(need for step in self.steps for need in step.needs), self.output or ids[0]):
            if name not in ids:
                raise ValueError(f"there is no step {name!r}. The steps are: {', '.join(ids)}")
        try:
            self.graph()
        except CycleError as error:
            raise ValueError(f"the steps form a cycle: {' -> '.join(error.args[1])}") from None
        return self

    def graph(self) -> TopologicalSorter[str]:
        graph = TopologicalSorter({step.id: step.needs for step in self.steps})
        graph.prepare()
        return graph


@runner(
    "workflow",
    reaches=HookPoint,
    config=WorkflowConfig,
    resumable=True,
    sample={"steps": [{"id": "answer", "handler": sample_handler}]},
)
class WorkflowRunner:
    def __init__(self, config: WorkflowConfig) -> None:
        self._config = config
        self._steps = {step.id: step for step in config.steps}

    async def execute(self, ctx: RunContext, input: Json, resume: Json) -> Any:
        graph, complete = self._config.graph(), ctx.complete_input(input)
        outputs: dict[str, Any] = {}
        running: dict[asyncio.Task[Any], str] = {}
        suspension: RunSuspended | None = None
        try:
            while True:
                for name in graph.get_ready():
                    step = self._steps[name]
                    inputs = {"input": complete, **{need: outputs[need] for need in step.needs}}
                    running[asyncio.create_task(_run_step(ctx, step, inputs))] = name
                if not running:
                    break
                finished, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for task in [task for task in running if task in finished]:
                    name = running.pop(task)
                    if isinstance(output := task.result(), RunSuspended):
                        # Steps that don't need this one go on, and may ask for people too.
                        suspension = suspension or output
                    else:
                        outputs[name] = output
                        graph.done(name)
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        if suspension is not None:
            raise suspension
        return outputs[self._config.output or self._config.steps[-1].id]


async def _run_step(ctx: RunContext, step: Step, inputs: dict[str, Any]) -> Any:
    """The step's output, or its suspension if it must wait."""
    try:
        return await _run_rounds(ctx.step(step.id), step, inputs)
    except RunSuspended as suspension:
        return suspension


async def _run_rounds(context: RunContext, step: Step, inputs: dict[str, Any]) -> Any:
    session = context.session()
    again: dict[str, Any] = {}
    for number in range(1, step.max_rounds + 1):
        try:
            output = await step.handler(session, inputs | again)
            verdict = True if step.evaluator is None else await step.evaluator(session, output)
        finally:
            # A step that swallowed its suspension raises it here, so that nothing that needs
            # its output starts.
            context.check_may_go_on()
        if step.evaluator is not None:
            verdict = _first_verdict(context, step, number, output, verdict)
        if verdict is True:
            return output
        again = {"feedback": verdict, "round": number + 1}
    if step.on_reject == "accept":
        return output
    halt = RunEscalated if step.on_reject == "escalate" else RunBlocked
    message = f"The evaluator of step {step.id} rejected all {step.max_rounds} of its rounds."
    raise halt(message, code="workflow_rejected", step=step.id)


def _first_verdict(context: RunContext, step: Step, number: int, output: Any, verdict: Any) -> Any:
    """True or the feedback, as this round first got it.

    An evaluator that changed its mind on a later pass would start a round, with its writes, that
    never was. The verdict is kept under two names, so that it is found again if the step is
    renamed, and also if its output differs from pass to pass.
    """
    if verdict is not True and not isinstance(verdict, str):
        verdict = "The result was not accepted."
    judge = getattr(step.evaluator, "__qualname__", "")
    judged = as_text(to_json(output))
    by_output = context.remember(lambda: verdict, f"verdict {number} of {judge} on {judged}")
    return context.remember(lambda: by_output, f"verdict {number} in {step.id}")
