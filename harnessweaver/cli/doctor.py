"""`harnessweaver doctor`: is this installation, and this app, ready to run?"""

import asyncio
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import click

from harnessweaver.cli.main import CHECK_FAILED
from harnessweaver.cli.options import DEFAULT_SPEC, echo_json, env_option, json_option
from harnessweaver.cli.plugin import installed_reports
from harnessweaver.contract.base import CONTRACT_VERSION
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import HarnessError, SpecError
from harnessweaver.contract.models import Message, ModelRequest
from harnessweaver.contract.ports import ModelProvider, network_allowed
from harnessweaver.contract.tools import ToolSpec
from harnessweaver.providers.builtin.channels.webhook import DEFAULT_SECRET_ENV, UNSIGNED
from harnessweaver.spec import EffectiveSpec, load_spec
from harnessweaver.spec.model.selections import choices_in
from harnessweaver.spec.model.shape import show_path
from harnessweaver.spec.variables import variables_of
from harnessweaver.support.extras import install_command
from harnessweaver.support.problems import problems_in

# By the provider, namespace or transport that needs it: the extra, and a module that it brings.
_EXTRAS = {
    "anthropic.bedrock": ("bedrock", "boto3"),
    "anthropic.vertex": ("vertex", "google.auth"),
    "mcp": ("mcp", "mcp"),
    "monty": ("monty", "pydantic_monty"),
    "onnx": ("onnx", "onnxruntime"),
    "presidio": ("presidio", "presidio_analyzer"),
    "pydantic_ai": ("pydantic-ai", "pydantic_ai"),
}
# The smallest limit that every API accepts.
_TRIAL_TOKENS = 16


@dataclass(frozen=True)
class Check:
    status: Literal["ok", "warning", "failed"]
    subject: str
    message: str


@click.command("doctor")
@click.argument("spec_path", metavar="[SPEC]", required=False, type=click.Path(path_type=Path))
@click.option("--call", is_flag=True, help="Also make one tiny real call to the model.")
@env_option
@json_option
def command(spec_path: Path | None, call: bool, env: str | None, as_json: bool) -> None:
    """Check this installation, and SPEC or the harness.yaml here. Exits 1 if a check fails."""
    checks = list(_installation())
    if spec_path or DEFAULT_SPEC.exists():
        checks += _app(spec_path or DEFAULT_SPEC, env, call=call)
    else:
        checks.append(Check("warning", "spec", f"There is no {DEFAULT_SPEC} here to check."))
    passed = all(check.status != "failed" for check in checks)
    if as_json:
        echo_json({"passed": passed, "checks": checks})
    for check in () if as_json else checks:
        click.echo(f"{check.status:<8} {check.subject}: {check.message}")
    if not passed:
        sys.exit(CHECK_FAILED)


def _installation() -> Iterator[Check]:
    ours = f"{version('harnessweaver')}, contract {CONTRACT_VERSION}"
    yield Check("ok", "harnessweaver", f"{ours}, on Python {platform.python_version()}")
    reports = installed_reports()
    yield Check("ok", "plugins", ", ".join(r["namespace"] for r in reports if not r["error"]))
    # A broken plugin harms only the specs that name it, and those fail below.
    yield from (Check("warning", "plugins", r["error"]) for r in reports if r["error"])
    if not network_allowed():
        yield Check("warning", "network", "HARNESSWEAVER_TEST_MODE is 1, so nothing may call out.")


def _app(path: Path, env: str | None, *, call: bool) -> Iterator[Check]:
    try:
        spec = load_spec(path, env=env)
    except SpecError as error:
        yield from (Check("failed", "spec", str(problem)) for problem in problems_in(error))
        return
    yield Check("ok", "spec", f"{spec.name} loads, at level {spec.level.level}")
    yield from (Check("warning", "spec", str(problem)) for problem in spec.warnings)
    yield from _model(spec, call=call)
    for place, _, selection in choices_in(spec.sections):
        yield from _needs(show_path(place), selection.use)
        is_signed = selection.settings.get("secret_env") or DEFAULT_SECRET_ENV in os.environ
        if selection.use == "webhook" and not is_signed:
            yield Check("warning", show_path(place), UNSIGNED)
    for name, manifest in spec.manifests.items():
        tool, subject = manifest.spec, f"tools[{name}]"
        if not tool.enabled:
            continue
        runs_on = tool.sandbox if tool.transport == "code" else tool.transport
        yield from _needs(subject, runs_on)
        program = tool.mcp.command[0] if tool.mcp and tool.mcp.command else None
        if program and not (shutil.which(program) or shutil.which(spec.base_dir / program)):
            yield Check("failed", subject, f"The program {program} was not found.")
    for variable in variables_of(spec):
        if variable.is_set:
            yield Check("ok", variable.place, f"{variable.name} is set")
        else:
            yield Check("failed", variable.place, f"Set the environment variable {variable.name}.")


def _model(spec: EffectiveSpec, *, call: bool) -> Iterator[Check]:
    model = spec.models.selection
    if model is None:
        if spec.tasks:
            yield Check("warning", "models", "There is no provider, so a model call would fail.")
        return
    try:
        provider = spec.build("ModelProvider", model)
        getattr(provider, "check_ready", lambda: None)()
        if call:
            answered = asyncio.run(_trial_call(spec, provider))
            yield Check("ok", "models", f"{answered} answered a real call")
    except HarnessError as error:
        yield Check("failed", "models", error.message)


async def _trial_call(spec: EffectiveSpec, provider: ModelProvider) -> str:
    """Returns the model's name. A tool is offered if the app has any, since some models refuse."""
    named = (spec.models.default, *(task.model for task in spec.tasks.values()))
    name = next(filter(None, named), None)
    has_tools = any(task.tools for task in spec.tasks.values())
    request = ModelRequest(
        model=name and spec.models.aliases.get(name, name),
        messages=(Message.user("Say OK."),),
        tools=(ToolSpec(name="ping", description="Does nothing."),) if has_tools else (),
        # A thinking budget must fit inside the limit, so a spec with one keeps its own.
        max_tokens=None if spec.models.setting("thinking") else _TRIAL_TOKENS,
    )
    try:
        response = await provider.generate(request, Envelope.new())
    finally:
        if hasattr(provider, "aclose"):
            await provider.aclose()
    return response.model or request.model or "The model"


def _is_installed(module: str) -> bool:
    package = module.rpartition(".")[0]
    return (not package or _is_installed(package)) and find_spec(module) is not None


def _needs(subject: str, use: str) -> Iterator[Check]:
    """The extra that a provider needs."""
    extra, module = _EXTRAS.get(use) or _EXTRAS.get(use.partition(".")[0], ("", ""))
    if module and not _is_installed(module):
        yield Check("failed", subject, f"{use} needs an extra: {install_command(extra)}")
