"""`harnessweaver policy test`: asks the governor about calls, without making them."""

import asyncio
from pathlib import Path

import click

import harnessweaver as hw
from harnessweaver.cli.main import CHECK_FAILED
from harnessweaver.cli.options import echo_json, env_option, json_option, spec_option
from harnessweaver.cli.policy_cases import Case, CaseFile, Outcome, is_spec


@click.group("policy")
def command() -> None:
    """Test a policy against cases."""


@command.command("test")
@click.argument("paths", metavar="[SPEC] CASES...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--cases",
    metavar="FILE",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A file of cases. The first argument is then the spec.",
)
@spec_option
@env_option
@json_option
@click.pass_context
def run_cases(
    ctx: click.Context,
    paths: tuple[Path, ...],
    cases: tuple[Path, ...],
    spec_path: Path,
    env: str | None,
    as_json: bool,
) -> None:
    """Check that each case's tool call is allowed, held or blocked as it expects. No tool runs."""
    spec_path = next(iter(paths) if cases else filter(is_spec, paths), spec_path)
    files = [CaseFile(path) for path in (*paths, *cases) if path != spec_path]
    if not files:
        raise click.UsageError("Name at least one file of cases.")
    outcomes = asyncio.run(_decide(hw.load(spec_path, env=env), files))
    failed = sum(not outcome.passed for outcome in outcomes)
    if as_json:
        echo_json({"passed": not failed, "cases": outcomes})
    else:
        for outcome in outcomes:
            _show(outcome)
        click.echo(f"{len(outcomes) - failed} passed, {failed} failed")
    ctx.exit(CHECK_FAILED if failed else 0)


async def _decide(harness: hw.Harness, files: list[CaseFile]) -> list[Outcome]:
    async with harness:
        return [
            file.outcome(index, await _verdict(harness, file, index))
            for file in files
            for index in range(len(file.cases))
        ]


async def _verdict(harness: hw.Harness, file: CaseFile, index: int) -> hw.ToolVerdict:
    case: Case = file.cases[index]
    try:
        return await harness.authorize(
            case.tool,
            case.args,
            principal=case.principal,
            tenant=case.tenant,
            task=case.task,
            labels=case.labels,
            end_user=case.end_user,
            earlier=[
                hw.ToolCall(id="earlier", name=call.tool or case.tool, arguments=call.args)
                for call in case.earlier
            ],
        )
    except (hw.errors.NotFound, hw.errors.ValidationFailed) as error:
        raise file.mistake(index, error.message) from None


def _show(outcome: Outcome) -> None:
    mark = click.style("PASS", fg="green") if outcome.passed else click.style("FAIL", fg="red")
    click.echo(f"{mark} {outcome.id}: {outcome.verdict.decision}")
    if not outcome.passed:
        click.echo(f"     {outcome.where}: {'; '.join(outcome.differences)}")
        if outcome.verdict.reason:
            click.echo(f"     step {outcome.verdict.step}: {outcome.verdict.reason}")
