"""`harnessweaver eval report`: what the online samples add up to."""

import asyncio
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from harnessweaver.cli.history import opened, store_option, store_with_history, where_else
from harnessweaver.cli.options import echo_json, env_option, json_option, spec_argument
from harnessweaver.cli.terminal_answers import printable
from harnessweaver.evals.reports import OnlineReport, report_on, shadow_guards_of
from harnessweaver.spec import EffectiveSpec, load_spec

_PERIODS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}
_BAR_WIDTH = 20
_RUNS_SHOWN = 5


@click.command("report")
@spec_argument
@click.option("--task", help="Only this task's samples.")
@click.option("--tenant", help="Only this tenant's samples.")
@click.option("--days", type=click.IntRange(1, 36_500), help="Only the last so many days.")
@click.option("--by", type=click.Choice(list(_PERIODS)), default="day", show_default=True)
@store_option
@env_option
@json_option
def report(spec_path: Path, env: str | None, as_json: bool, **given: Any) -> None:
    """Show pass rates over time, and how often each shadow guard would have fired."""
    spec = load_spec(spec_path, env=env)
    if given["task"] is not None:
        spec.task(given["task"])
    store = store_with_history(spec, given.pop("store"))
    found = asyncio.run(_gather(spec, store, **given))
    if as_json:
        echo_json(found)
    elif found.samples:
        click.echo(printable("\n".join(_lines(found, given["by"]))))
    if not found.samples:
        online = spec.evals.online
        is_on = online is not None and online.sample_rate > 0
        advice = where_else(store) if is_on else "Set evals.online.sample_rate in the spec."
        click.echo(f"There are no online samples in the store {store}. {advice}", err=True)


async def _gather(
    spec: EffectiveSpec,
    store: str,
    *,
    task: str | None,
    tenant: str | None,
    days: int | None,
    by: str,
) -> OnlineReport:
    async with opened(spec, store) as runtime:
        samples, now = await runtime.state.samples(task), runtime.clock.now()
        governing = await runtime.spec_for(tenant) if tenant else spec
    wanted = [
        sample
        for sample in samples
        # A store may hold other apps' samples.
        if sample.task is None or sample.task in spec.tasks
        if tenant in (None, sample.tenant)
        if days is None or sample.at >= now - timedelta(days=days)
    ]
    return report_on(wanted, period=_PERIODS[by], watching=shadow_guards_of(governing))


def _lines(found: OnlineReport, by: str) -> list[str]:
    lines = [f"Sampled runs: {found.samples}. Times are UTC."]
    if found.stopped:
        lines.append(f"Stopped with no output to grade: {found.stopped}.")
    for trend in found.trends:
        share = f"{trend.passed} of {trend.graded} passed ({trend.pass_rate:.1%})"
        lines += ["", f"{trend.task or 'No task'}, {trend.grader}: {share}"]
        for period in trend.periods:
            start = period.start.strftime("%Y-%m-%d %H:%M" if by == "hour" else "%Y-%m-%d")
            bar = ("#" * int(period.pass_rate * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
            lines.append(f"  {start}  {bar} {period.pass_rate:6.1%} of {period.graded}")
        lines += _some_of("failed", trend.failed_run_ids)
    for guard in found.shadow_guards:
        share = f"{guard.fired} of {guard.sampled} runs ({guard.rate:.1%})"
        lines += ["", f"{guard.task or 'No task'}, {guard.guard}: would have fired on {share}"]
        lines += _some_of(f"would {' or '.join(guard.actions)}", guard.run_ids)
    return lines


def _some_of(label: str, run_ids: tuple[str, ...]) -> list[str]:
    lines = [f"  {label}: {run_id}" for run_id in run_ids[:_RUNS_SHOWN]]
    more = len(run_ids) - _RUNS_SHOWN
    return [*lines, f"  and {more} more, which --json lists"] if more > 0 else lines
