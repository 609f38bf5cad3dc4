"""`harnessweaver eval`: run suites, and report on online samples."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from harnessweaver.cli.eval_report import report
from harnessweaver.cli.history import opened, progress, store_option
from harnessweaver.cli.main import CHECK_FAILED
from harnessweaver.cli.options import echo_json, env_option, json_option, spec_argument
from harnessweaver.cli.terminal_answers import printable
from harnessweaver.contract.errors import NotFound, SpecError
from harnessweaver.contract.evals import SuiteResult
from harnessweaver.evals.baselines import baseline_path, read_baseline, write_baseline
from harnessweaver.evals.datasets import Dataset, listed_datasets, read_dataset
from harnessweaver.evals.junit import junit_xml, why_it_failed
from harnessweaver.evals.suites import DEFAULT_CONCURRENCY, run_suite
from harnessweaver.spec import EffectiveSpec, load_spec
from harnessweaver.support.problems import Problem, problems_in, refusal, suggest
from harnessweaver.support.textfiles import display_path

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.group("eval", commands=[report])
def command() -> None:
    """Run eval suites, and report on online samples."""


@command.command("run")
@spec_argument
@click.argument("more_files", metavar="[DATASET]...", nargs=-1, type=_FILE)
@click.option("-d", "--dataset", "files", multiple=True, type=_FILE, help="The same as DATASET.")
@click.option("--task", help="Only this task's suites. Also the task of a DATASET that names none.")
@click.option("--suite", help="Only the suite of this name.")
@click.option(
    "-j",
    "--concurrency",
    type=click.IntRange(min=1),
    default=DEFAULT_CONCURRENCY,
    show_default=True,
    help="How many cases run at once.",
)
@click.option("--live-tools", is_flag=True, help="Really call tools that have side effects.")
@click.option("--update-baseline", is_flag=True, help="Accept these results as the baseline.")
@click.option("--junit", "--junit-xml", type=_FILE, help="Also write the results as JUnit XML.")
@store_option
@env_option
@json_option
@click.pass_context
def run(ctx: click.Context, /, *, update_baseline: bool, junit: Path | None, **given: Any) -> None:
    """Run the suites that SPEC lists under evals, or the DATASET files.

    Exits 1 if a suite misses its threshold, or a case fails that passed in the baseline.
    """
    spec = load_spec(given["spec_path"], env=given["env"])
    files = [*given["more_files"], *given["files"]]
    datasets = _chosen(_read(spec, files, given["task"]), given["task"], given["suite"])
    paths = [baseline_path(spec.base_dir, each.task, each.suite) for each in datasets]
    baselines = [None if update_baseline else read_baseline(path) for path in paths]
    if junit:
        # The folder is made first, so that a bad path fails before any money is spent on a model.
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.touch()
    options = {name: given[name] for name in ("concurrency", "live_tools")}
    graded = asyncio.run(_run_all(spec, given["store"], datasets, options))
    results = [
        baseline.applied_to(result) if baseline else result
        for baseline, result in zip(baselines, graded, strict=True)
    ]
    passed = all(result.passed for result in results)
    if given["as_json"]:
        echo_json({"passed": passed, "suites": results})
    else:
        for dataset, result in zip(datasets, results, strict=True):
            _show(dataset, result)
    if junit:
        junit.write_bytes(junit_xml(results))
    for path, result in zip(paths, results, strict=True) if update_baseline else ():
        write_baseline(path, result)
        click.echo(f"Wrote {display_path(path)}", err=True)
    ctx.exit(0 if passed else CHECK_FAILED)


def _read(spec: EffectiveSpec, files: Sequence[Path], task: str | None) -> list[Dataset]:
    sources = [(task, file) for file in files] or list(listed_datasets(spec))
    datasets: dict[tuple[str, str], Dataset] = {}
    problems: list[Problem] = []
    for its_task, file in dict.fromkeys(sources):
        try:
            dataset = read_dataset(file, spec, its_task)
        except SpecError as error:
            problems += problems_in(error)
            continue
        if (first := datasets.setdefault((dataset.task, dataset.suite), dataset)) != dataset:
            message = f"{first.file} is also the suite {dataset.suite!r}. Rename one"
            problems.append(Problem(message, dataset.file))
    if problems:
        raise refusal(problems)
    if not datasets:
        raise NotFound("The spec lists no suite. Add one, as in `evals: {TASK: [evals/a.yaml]}`.")
    return list(datasets.values())


def _chosen(datasets: list[Dataset], task: str | None, suite: str | None) -> list[Dataset]:
    for key, wanted in (("task", task), ("suite", suite)):
        known = [getattr(each, key) for each in datasets]
        if wanted is not None and wanted not in known:
            raise NotFound(f"No dataset has the {key} {wanted!r}.{suggest(wanted, known)}")
        datasets = [each for each in datasets if wanted in (None, getattr(each, key))]
    return datasets


async def _run_all(
    spec: EffectiveSpec, store: str | None, datasets: list[Dataset], options: dict[str, Any]
) -> list[SuiteResult]:
    async with opened(spec, store) as runtime:
        with progress("Cases", sum(len(each.cases) for each in datasets)) as step:
            return [
                await run_suite(runtime, each, on_case=lambda _: step(), **options)
                for each in datasets
            ]


def _show(dataset: Dataset, result: SuiteResult) -> None:
    passed = sum(case.passed for case in result.cases)
    summary = (
        f"{result.task}.{result.suite}: {passed} of {len(result.cases)} passed "
        f"({result.pass_rate:.1%}; {result.threshold:.1%} needed)"
    )
    if result.regressions:
        summary += f", {len(result.regressions)} regressed"
    mark = click.style("PASS", fg="green") if result.passed else click.style("FAIL", fg="red")
    click.echo(f"{mark} {printable(summary)}")
    for case, line in zip(result.cases, dataset.lines, strict=True):
        if not case.passed:
            note = ", a regression from the baseline" if case.id in result.regressions else ""
            click.echo(printable(f"  {case.id} ({dataset.file}:{line}){note}"))
            for reason in why_it_failed(case):
                click.echo(printable(f"    {reason}"))
    if tools := sorted({tool for case in result.cases for tool in case.placeholders}):
        click.echo(printable(f"  A placeholder answered {', '.join(tools)}. Set `fakes` instead."))
