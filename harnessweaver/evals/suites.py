"""Runs a dataset's cases side by side, and grades them."""

import asyncio
import time
from collections.abc import Callable
from itertools import zip_longest

from harnessweaver.contract.clock import FakeClock
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.errors import ProviderError, ValidationFailed
from harnessweaver.contract.evals import CaseResult, Grade, SuiteResult
from harnessweaver.contract.ports import offline
from harnessweaver.contract.runs import RunResult
from harnessweaver.engine.lifecycle.runtime import Runtime
from harnessweaver.engine.lifecycle.sampling import build_graders, grade, sample_of
from harnessweaver.engine.lifecycle.starting import Start, new_run
from harnessweaver.engine.state.variables import setting
from harnessweaver.evals.borrowing import lending
from harnessweaver.evals.comparison import decisions
from harnessweaver.evals.datasets import Case, Dataset
from harnessweaver.evals.fakes import CaseRehearsal
from harnessweaver.evals.stage import Stage

DEFAULT_CONCURRENCY = 8
_GRADER_SECONDS = 120.0


async def run_suite(
    runtime: Runtime,
    dataset: Dataset,
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    live_tools: bool = False,
    on_case: Callable[[CaseResult], None] = lambda result: None,
) -> SuiteResult:
    if concurrency < 1:
        raise ValidationFailed("concurrency must be at least 1.")
    waiting, results = enumerate(dataset.cases), dict[int, CaseResult]()

    async def work() -> None:
        for index, case in waiting:
            results[index] = await _try_case(runtime, dataset.task, case, live_tools=live_tools)
            on_case(results[index])

    workers = [asyncio.create_task(work()) for _ in dataset.cases[:concurrency]]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.wait(workers)
    pass_rate = sum(result.passed for result in results.values()) / len(results)
    return SuiteResult(
        suite=dataset.suite,
        task=dataset.task,
        passed=pass_rate >= dataset.threshold,
        pass_rate=pass_rate,
        threshold=dataset.threshold,
        cases=tuple(results[index] for index in sorted(results)),
    )


async def _try_case(real: Runtime, task: str, case: Case, *, live_tools: bool) -> CaseResult:
    started = time.perf_counter()
    spec = await real.spec_for(case.tenant)
    graders = build_graders(spec, real.components, case.graders)
    rehearsal = CaseRehearsal(case, live_tools=live_tools)
    stage = Stage(real, spec, FakeClock(case.at) if case.at else real.clock)
    is_offline = offline.get() or rehearsal.playback is not None
    with stage.rehearsing(rehearsal) as runtime, setting({offline: is_offline}):
        result = await _run(runtime, task, case, rehearsal)
    if result.error and result.error.code == ProviderError.code and not is_offline:
        # Without its key the model was never tried, so nothing was measured: this raises.
        model = (await real.plan_for(case.tenant, task)).model
        getattr(model, "check_ready", lambda: None)()
    sample = sample_of(spec, result, case.input)
    sample = sample.model_copy(update={"case": case.id, "expect": case.expect})
    with lending(spec, real.components):
        grades = {
            name: await grade(each, sample, _GRADER_SECONDS) for name, each in graders.items()
        }
    if case.decisions is not None:
        grades["decisions"] = _same_decisions(case.decisions, decisions(result))
    if rehearsal.playback and rehearsal.playback.gaps:
        grades["recording"] = Grade.of(False, rehearsal.playback.gaps[0])
    return CaseResult(
        id=str(case.id),
        passed=all(each.passed for each in grades.values()),
        grades=grades,
        status=result.status,
        output=result.output,
        error=result.error,
        placeholders=tuple(dict.fromkeys(rehearsal.placeholders)),
        seconds=round(time.perf_counter() - started, 3),
    )


async def _run(runtime: Runtime, task: str, case: Case, rehearsal: CaseRehearsal) -> RunResult:
    playback = rehearsal.playback
    try:
        start = Start(
            task,
            case.input,
            case.principal,
            case.tenant,
            attributes=case.attributes,
            end_user=case.end_user,
            labels=case.labels,
        )
        # A recorded input is redacted, which its type might no longer accept.
        run = await new_run(runtime, start, checks_input=playback is None)
    except ValidationFailed as error:
        return RunResult(run_id="", task=task, status=RunStatus.FAILED, error=error.to_info())
    result = await runtime.run_new(run)
    return await playback.answer_requests(runtime, result) if playback else result


def _same_decisions(expected: tuple[str, ...], made: list[str]) -> Grade:
    # Parallel steps decide in any order.
    if sorted(expected) == sorted(made):
        return Grade.of(True)
    wanted, got = next(pair for pair in zip_longest(expected, made) if pair[0] != pair[1])
    return Grade.of(False, f'Expected "{wanted or "nothing more"}", got "{got or "nothing more"}".')
