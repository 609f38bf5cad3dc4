"""Graders, and the stable share of real runs that they grade online."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.evals import EvalSample, Grade, GuardFiring, OnlineSample
from harnessweaver.contract.ports import Evaluator
from harnessweaver.contract.runs import RunResult, TraceEvent
from harnessweaver.engine.controls.components import Components
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.halts import describe
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.checks.graders import grader_selections
from harnessweaver.support.jsonsafe import to_json

_ONLINE_SECONDS = 2.0
_FNV_OFFSET = 0x811C9DC5
_FNV_PRIME = 0x01000193


def is_sampled(run_id: str, rate: float) -> bool:
    """By FNV-1a-32 of the id, so every process agrees."""
    value = _FNV_OFFSET
    for byte in run_id.encode():
        value = (value ^ byte) * _FNV_PRIME % 2**32
    return value / 2**32 < rate


def build_graders(
    spec: EffectiveSpec, components: Components, listed: Iterable[str | JsonObject]
) -> dict[str, Evaluator]:
    """By name; a second grader of one name is `name#2`."""
    graders, seen = {}, Counter[str]()
    for selection in (each for entry in listed for each in grader_selections(spec, entry)):
        seen[selection.use] += 1
        name = (
            selection.use if seen[selection.use] == 1 else f"{selection.use}#{seen[selection.use]}"
        )
        graders[name] = components.get(spec, "Evaluator", selection)
    return graders


async def grade(grader: Evaluator, sample: EvalSample, seconds: float) -> Grade:
    """A grader that breaks fails this one sample."""
    try:
        async with asyncio.timeout(seconds):
            verdict: object = await grader.grade(sample.model_copy(deep=True))
    except Exception as error:
        return Grade.of(False, f"The grader raised {describe(error)}.")
    if isinstance(verdict, Grade):
        return verdict
    return Grade.of(False, f"The grader returned a {type(verdict).__name__}, not a Grade.")


def firings(trace: Sequence[TraceEvent]) -> tuple[GuardFiring, ...]:
    notes = (event for event in trace if event.code in ("guard_fired", "guard_shadow"))
    found = ((e.source, e.details["action"], e.code == "guard_shadow") for e in notes)
    return tuple(
        GuardFiring(guard=guard, action=action, shadow=shadow)
        for guard, action, shadow in dict.fromkeys(found)
    )


def sample_of(spec: EffectiveSpec, result: RunResult, input: Json) -> EvalSample:
    output_type = spec.output_type(result.task) if result.task in spec.tasks else None
    return EvalSample(
        task=result.task,
        input=input,
        output=result.output,
        status=result.status,
        error_code=result.error.details.get("code", result.error.code) if result.error else None,
        guards=firings(result.trace),
        output_schema=output_type.schema if output_type else None,
    )


async def online_sample(run: Run, result: RunResult) -> OnlineSample | None:
    """Never raises. Reasons are left out, since a grader's may quote the output."""
    spec = run.plan.spec
    online = spec.evals.online
    if (
        online is None
        or run.state.rehearsal is not None
        or not is_sampled(run.id, online.sample_rate)
    ):
        return None
    try:
        traced = result.model_copy(update={"trace": tuple(run.timeline.trace)})
        sample, grades = sample_of(spec, traced, run.state.input), {}
        for name, grader in build_graders(spec, run.plan.components, online.graders).items():
            verdict = await grade(grader, sample, _ONLINE_SECONDS)
            grades[name] = Grade(passed=verdict.passed, score=to_json(verdict.score) or 0)
    except Exception as error:
        describe(error)
        return None
    return OnlineSample(
        run_id=run.id,
        task=result.task,
        tenant=run.env.tenant,
        at=run.host.clock.now(),
        status=result.status,
        grades=grades,
        guards=sample.guards,
    )
