"""`harnessweaver route tune`."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import click

from harnessweaver.cli.options import echo_json, env_option, json_option, spec_option
from harnessweaver.contract.errors import NotFound
from harnessweaver.evals.routes import stages_up_to, try_stages
from harnessweaver.evals.thresholds import Confusion, Score, best_score, confusions_at, score_at
from harnessweaver.spec import EffectiveSpec, load_spec

_CONFUSIONS_SHOWN = 20
_NO_OPTION = "(none)"


@click.group("route")
def command() -> None:
    """Tune a router's threshold."""


@command.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("-r", "--router", help="Needed if the spec has several.")
@click.option("--stage", help="The stage's id. The default is the first that isn't `rules`.")
@spec_option
@env_option
@json_option
def tune(
    file: Path,
    router: str | None,
    stage: str | None,
    spec_path: Path,
    env: str | None,
    as_json: bool,
) -> None:
    """Pick a stage's threshold from a labelled CSV or JSONL FILE, and show the confusions.

    FILE has the columns text and label. Leave the label blank where no option fits.
    """
    spec = load_spec(spec_path, env=env)
    name = _router_name(spec, router)
    stages = stages_up_to(spec.routing[name], stage)
    trials = asyncio.run(try_stages(spec, name, stages, file))
    best, current = best_score(trials), score_at(trials, stages[-1].threshold or 0.0)
    confusions = confusions_at(trials, best.threshold)
    if as_json:
        report = {"router": name, "stage": stages[-1].id, "rows": len(trials), **vars(best)}
        echo_json({**report, "current": current, "confusions": confusions})
        return
    click.echo(f"Router {name}, stage {stages[-1].id}, on {len(trials)} rows\n")
    header = ("", "Threshold", "Accuracy", "In scope", "Out of scope")
    _echo_table([header, ("Now", *_figures(current)), ("Best", *_figures(best))])
    _echo_confusions(confusions)
    if best.out_of_scope_accuracy is None:
        click.echo("\nNo row is out of scope. Add some with a blank label, or this is too lenient.")
    path = f"routing.{name}.cascade[{stages[-1].id}]"
    place = f" ({origin})" if (origin := spec.origin(path)) else ""
    click.echo(f"\nSet `threshold: {best.threshold:g}` on {path}{place}.")


def _router_name(spec: EffectiveSpec, wanted: str | None) -> str:
    if wanted is not None and wanted in spec.routing:
        return wanted
    if wanted is None and len(spec.routing) == 1:
        return next(iter(spec.routing))
    if not spec.routing:
        raise NotFound("The spec has no router. Add one under `routing`.")
    raise NotFound(f"Name one of the spec's routers with --router: {', '.join(spec.routing)}.")


def _figures(score: Score) -> list[str]:
    shares = (score.accuracy, score.in_scope_accuracy, score.out_of_scope_accuracy)
    return [
        f"{score.threshold:.2f}",
        *("-" if share is None else f"{share:.1%}" for share in shares),
    ]


def _echo_confusions(confusions: Sequence[Confusion]) -> None:
    click.echo("\nConfusions at the best threshold" + ("\n" if confusions else ": none"))
    rows = [
        (
            str(confusion.count),
            confusion.expected or _NO_OPTION,
            confusion.chosen or _NO_OPTION,
            f"line {confusion.line}: {confusion.example[:60]!r}",
        )
        for confusion in confusions[:_CONFUSIONS_SHOWN]
    ]
    if rows:
        _echo_table([("Rows", "Label", "Routed to", "Example"), *rows])
    if len(confusions) > len(rows):
        click.echo(f"And {len(confusions) - len(rows)} more kinds; --json lists them all.")


def _echo_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
