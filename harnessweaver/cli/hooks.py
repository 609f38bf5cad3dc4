"""`harnessweaver hooks`: the controls on each hook point."""

import asyncio
from pathlib import Path

import click

from harnessweaver.cli.options import echo_json, env_option, json_option, spec_argument
from harnessweaver.contract.base import JsonObject
from harnessweaver.harness import load


@click.command("hooks")
@spec_argument
@click.option("-t", "--task", help="Include this task's own controls.")
@env_option
@json_option
def command(spec_path: Path, task: str | None, env: str | None, as_json: bool) -> None:
    """List the controls on each hook point, in the order in which they run."""
    hooks = asyncio.run(_hooks(spec_path, task, env))
    if as_json:
        echo_json(hooks)
        return
    width = max((len(each["source"]) for chain in hooks.values() for each in chain), default=0)
    for hook, chain in hooks.items():
        click.echo(hook if chain else f"{hook} (none)")
        for each in chain:
            click.echo(f"  {each['source']:<{width}}  {each['band']:<8}  fails {each['fail_mode']}")


async def _hooks(spec_path: Path, task: str | None, env: str | None) -> dict[str, list[JsonObject]]:
    harness = load(spec_path, env=env)
    try:
        return harness.hooks(task)
    finally:
        await harness.aclose()
