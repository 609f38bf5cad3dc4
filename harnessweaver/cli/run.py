"""`harnessweaver run`: one task, from the terminal."""

import asyncio
import getpass
import json
import os
import sys
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import click

import harnessweaver as hw
from harnessweaver.cli.main import CHECK_FAILED
from harnessweaver.cli.options import echo_json, env_option, json_option, spec_option
from harnessweaver.cli.terminal_answers import answer_requests, for_people, printable
from harnessweaver.support.jsonsafe import refuse_constant
from harnessweaver.support.textfiles import MAX_FILE_BYTES, check_size, decode_text, read_text

_DASHBOARD_STORE = "django.store"


@click.command("run")
@click.argument("task")
@click.argument("text", metavar="[INPUT]", required=False)
@click.option("-i", "--input", "text_option", metavar="INPUT", help="The same as INPUT.")
@click.option("-f", "--input-file", type=click.Path(path_type=Path), help="Read INPUT from a file.")
@click.option("--principal", default="anonymous", show_default=True, help="Who the run acts for.")
@click.option("--role", "roles", multiple=True, help="A role of the principal. Repeatable.")
@click.option("--tenant", help="By default `default`; with --inbox, the dashboard's only tenant.")
@click.option(
    "--inbox", is_flag=True, help="Keep the run in the dashboard's database, to be answered there."
)
@click.option("--thread", metavar="NAME", help="Make it a turn of this conversation.")
@click.option("--end-user", metavar="NAME", help="For whom the principal acts.")
@click.option("--idempotency-key", metavar="KEY", help="The same key gives the same run.")
@click.option(
    "--ask/--no-ask", default=None, help="Answer approvals here. The default at a terminal."
)
@click.option("--approver", metavar="ID", help="Who answers. The default is your login name.")
@spec_option
@env_option
@json_option
@click.pass_context
def command(ctx: click.Context, /, task: str, as_json: bool, **given: Any) -> None:
    """Run TASK and print its output. Exits 1 unless the run completes.

    INPUT is text, or JSON for a task with a structured input; - reads standard input.
    """
    text = _read_input(given["text"], given["text_option"], given["input_file"])
    if given["inbox"]:
        open_harness = entry_points(group="harnessweaver.commands")["inbox"].load()
        harness, tenant = open_harness(given["spec_path"], given["env"], given["tenant"])
    else:
        harness = hw.load(given["spec_path"], env=given["env"])
        tenant = given["tenant"] or "default"
    if given["thread"] and not given["inbox"] and harness.spec.state.use == "memory":
        raise click.UsageError(
            "The memory store ends with this command, and a thread with it. Add --inbox, or set "
            "state.use to sqlite."
        )
    asks = (sys.stdin.isatty() and not given["inbox"]) if given["ask"] is None else given["ask"]
    # The event loop isn't running while the user is being asked, so Ctrl-C works there as usual.
    with asyncio.Runner() as loop:
        try:
            running = harness.run(
                task,
                _parse_input(harness, task, text),
                principal=hw.Principal(id=given["principal"], roles=given["roles"]),
                tenant=tenant,
                idempotency_key=given["idempotency_key"],
                thread=given["thread"],
                end_user=given["end_user"],
            )
            result = loop.run(running)
            if asks and result.approval:
                approver = given["approver"] or getpass.getuser()
                result = answer_requests(loop, harness, result, approver, given["principal"])
        finally:
            loop.run(harness.aclose())
    if as_json:
        echo_json(result)
    else:
        _show(result)
    if result.approvals:
        store = _DASHBOARD_STORE if given["inbox"] else harness.spec.state.use
        click.echo(printable(_what_happens_next(result, store, tenant)), err=True)
    ctx.exit(0 if result.ok else CHECK_FAILED)


def _what_happens_next(result: hw.RunResult, store: str, tenant: str) -> str:
    requests = for_people(result)
    if store != _DASHBOARD_STORE:
        ends = "The memory store ends with this command. " if store == "memory" else ""
        here = "answer here with --ask, or " if requests else ""
        return (
            f"{ends}No dashboard can see this run. Run it again, and {here}leave it to "
            "`harnessweaver serve` and its inbox with --inbox."
        )
    base = os.environ.get("HARNESSWEAVER_URL", "").strip().rstrip("/")
    lines = [f"In the inbox of {tenant}: {base}/approvals/{r.approval_id}/" for r in requests]
    return "\n".join([*lines, "A server that has this app goes on with the run."])


def _read_input(argument: str | None, option: str | None, file: Path | None) -> str | None:
    if sum(source is not None for source in (argument, option, file)) > 1:
        raise click.UsageError("Give the input once: as INPUT, --input or --input-file.")
    text = option if argument is None else argument
    if "-" in (text, str(file)):
        data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        check_size(len(data), "Standard input")
        return decode_text(data, "Standard input").removesuffix("\n")
    return text if file is None else read_text(file).removesuffix("\n")


def _parse_input(harness: hw.Harness, task: str, text: str | None) -> Any:
    """Without a declared type, a JSON object or list is read as such and the rest is text."""
    declared = harness.spec.input_type(task) if task in harness.spec.tasks else None
    if text is None or (declared.is_text if declared else text.lstrip()[:1] not in ("{", "[")):
        return text
    try:
        return json.loads(text, parse_constant=refuse_constant)
    except (ValueError, RecursionError) as error:
        if declared is None:
            return text
        where = f" ({error})" if isinstance(error, ValueError) else ""
        raise hw.errors.ValidationFailed(
            f"The task {task} takes JSON of the type {declared.name}, and the input is not "
            f"JSON{where}. Mind your shell's quoting, or use --input-file."
        ) from None


def _show(result: hw.RunResult) -> None:
    """Only the output goes to standard output, so that it can be piped."""
    if result.ok:
        output = result.output
        text = (
            output if isinstance(output, str) else json.dumps(output, indent=2, ensure_ascii=False)
        )
        click.echo(printable(text) if sys.stdout.isatty() else text, color=True)
    cost = f"${result.cost_usd or 0:.4f}" if result.cost_known else "cost unknown"
    cost += " (partly estimated)" if result.usage_estimated else ""
    lines = [f"{result.run_id} {result.status}: {result.usage.total_tokens} tokens, {cost}"]
    if error := result.error:
        origin = f" ({error.details['origin']})" if error.details.get("origin") else ""
        lines.append(f"{error.details.get('code', error.code)}: {error.message}{origin}")
    lines += [f"Waiting on {each.approval_id}: {each.reason}" for each in result.approvals]
    if result.behind_run_id:
        lines.append(f"Waiting behind {result.behind_run_id}, an earlier turn of its thread.")
    click.echo(printable("\n".join(lines)), err=True)
