"""`harnessweaver replay`: one recorded run side by side, or a change tried on many."""

import asyncio
from collections import defaultdict
from pathlib import Path
from typing import Any

import click

from harnessweaver.cli.history import opened, progress, store_option, store_with_history, where_else
from harnessweaver.cli.main import CHECK_FAILED
from harnessweaver.cli.options import echo_json, env_option, json_option, spec_option
from harnessweaver.cli.terminal_answers import printable
from harnessweaver.contract.durable import ListsRecordings
from harnessweaver.contract.errors import NotFound
from harnessweaver.contract.evals import ReplayReport
from harnessweaver.engine import Runtime
from harnessweaver.evals.drafts import ROLES, Draft, read_draft
from harnessweaver.evals.incidents import case_from
from harnessweaver.evals.replay import Replayer, read_recording
from harnessweaver.evals.whatif import VERDICT_WORDS, Outcome, judge_all, tally
from harnessweaver.spec import EffectiveSpec, load_spec

_FILE = click.Path(path_type=Path, dir_okay=False)
_RUNS_SHOWN = 10


@click.command("replay")
@click.argument("arguments", metavar="[SPEC] [RUN_ID]", nargs=-1)
@click.option("--last", type=click.IntRange(1, 10**9), metavar="N", help="The newest N runs.")
@click.option("--profile", type=_FILE, help="Replay as if this profile were published.")
@click.option(
    "--as",
    "role",
    type=click.Choice(ROLES),
    help="The profile's role: library if the spec extends its name, and otherwise tenant.",
)
@click.option("--task", help="With --last, only this task's runs.")
@click.option("--tenant", help="With --last, only this tenant's runs.")
@click.option("--save-case", type=_FILE, help="Save the run as a redacted eval case instead.")
@click.option("--check", is_flag=True, help="Exit 1 unless every run stays the same.")
@store_option
@spec_option
@env_option
@json_option
@click.pass_context
def command(ctx: click.Context, /, arguments: tuple[str, ...], **given: Any) -> None:
    """Run RUN_ID, or the --last N runs, again under the current spec, from recordings alone.

    No model or tool is called, no memory is written and nobody is notified.
    """
    specs = [each for each in arguments if Path(each).exists() or each.endswith((".yaml", ".yml"))]
    run_ids = [each for each in arguments if each not in specs]
    if len(specs) > 1 or len(run_ids) + (given["last"] is not None) != 1:
        raise click.UsageError("Give one RUN_ID, or --last N.")
    if given["save_case"] and (given["profile"] or not run_ids):
        raise click.UsageError("--save-case takes a RUN_ID, and no --profile.")
    spec = load_spec(specs[0] if specs else given["spec_path"], env=given["env"])
    draft = read_draft(given["profile"], spec, given["role"]) if given["profile"] else None
    given["store"] = store_with_history(spec, given["store"])
    work = _one(spec, draft, run_ids[0], given) if run_ids else _many(spec, draft, given)
    is_same = asyncio.run(work)
    ctx.exit(CHECK_FAILED if given["check"] and not is_same else 0)


async def _replayer(runtime: Runtime, tenant: str, draft: Draft | None) -> Replayer:
    spec = await (draft.spec_for(runtime, tenant) if draft else runtime.spec_for(tenant))
    return Replayer(runtime, spec)


async def _one(spec: EffectiveSpec, draft: Draft | None, run_id: str, given: Any) -> bool:
    async with opened(spec, store := given["store"]) as runtime:
        if await runtime.store.load_run(run_id) is None:
            raise NotFound(f"There is no run {run_id} in the store {store}. {where_else(store)}")
        recording = await read_recording(runtime.store, run_id)
        if path := given["save_case"]:
            _save(path, await case_from(runtime, recording, str(path)))
            return True
        replayer = await _replayer(runtime, recording.run.record.tenant, draft)
        report = await replayer.replay(recording)
    if given["as_json"]:
        echo_json({**report.model_dump(mode="json"), "differs": report.differs})
    else:
        click.echo(printable("\n".join(_side_by_side(report))))
    return report.verdict == "same"


def _save(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    click.echo(f"Wrote {path}. Read it before you share it.", err=True)


async def _many(spec: EffectiveSpec, draft: Draft | None, given: Any) -> bool:
    outcomes: list[Outcome] = []
    async with opened(spec, given["store"]) as runtime:
        by_tenant = await _recent(runtime, given)
        with progress("Runs", sum(map(len, by_tenant.values()))) as step:
            for tenant, run_ids in by_tenant.items():
                replayer = await _replayer(runtime, tenant, draft)
                current = await _replayer(runtime, tenant, None) if draft else None
                newest = len(outcomes)
                async for outcome in judge_all(runtime.store, reversed(run_ids), replayer, current):
                    outcomes.insert(newest, outcome)
                    step()
    groups = tally(outcomes)
    if given["as_json"]:
        counts = {verdict: len(group) for verdict, group in groups.items()}
        echo_json({"replayed": len(outcomes), "counts": counts, "runs": outcomes})
    else:
        click.echo(printable("\n".join(_summary(outcomes))))
    return len(groups["same"]) == len(outcomes)


async def _recent(runtime: Runtime, given: Any) -> dict[str, list[str]]:
    store, by_tenant = given["store"], defaultdict(list)
    if not isinstance(runtime.state, ListsRecordings):
        raise NotFound(f"The store {store} can't list its runs. Replay one by its RUN_ID.")
    for run_id, tenant in await runtime.state.recorded_runs(
        runtime.app, limit=given["last"], tenant=given["tenant"], task=given["task"]
    ):
        by_tenant[tenant].append(run_id)
    if not by_tenant:
        is_on = runtime.spec.state.record
        advice = where_else(store) if is_on else "Set `state.record: true` in the spec."
        scope = "".join(f", {key} {given[key]}" for key in ("tenant", "task") if given[key])
        raise NotFound(f"The store {store} has no recorded runs of {runtime.app}{scope}. {advice}")
    return by_tenant


def _side_by_side(report: ReplayReport) -> list[str]:
    rows = [("Recorded", "Replayed")]
    rows += [(step.original or "", step.replayed or "") for step in report.steps]
    first = next((n for n, step in enumerate(report.steps, 1) if step.differs), None)
    width = max(len(left) for left, _ in rows)
    lines = [f"{report.run_id} {VERDICT_WORDS[report.verdict]}.", ""]
    for number, (left, right) in enumerate(rows):
        mark = (
            ">" if number == first else "~" if number and report.steps[number - 1].differs else " "
        )
        lines.append(f"{mark} {left:{width}}  | {right}".rstrip())
    notes = list(report.gaps)
    if first is not None:
        notes.insert(0, "> marks the first decision that differs.")
    if report.same_status and not report.same_output:
        notes.append("The output differs. --json shows both.")
    if report.changed_requests:
        notes.append(
            f"{report.changed_requests} of the model's answers were to a request that has since "
            "changed. The model might now answer otherwise."
        )
    return [*lines, "", *notes] if notes else lines


def _summary(outcomes: list[Outcome]) -> list[str]:
    lines = [f"Recorded runs replayed: {len(outcomes)}"]
    for verdict, group in tally(outcomes).items():
        if group or verdict not in ("changed", "same_end", "already"):
            lines.append(f"{len(group):>6} {VERDICT_WORDS[verdict]}")
        listed = [] if verdict == "same" else group
        lines += [f"         {each.run_id}  {each.why}" for each in listed[:_RUNS_SHOWN]]
        if len(listed) > _RUNS_SHOWN:
            lines.append(f"         and {len(listed) - _RUNS_SHOWN} more, which --json lists")
    return lines
