"""Lets the person at the terminal answer a run's requests."""

import asyncio
import json
from contextlib import suppress
from typing import Any

import click

import harnessweaver as hw
from harnessweaver.engine import answers_to
from harnessweaver.support.jsonsafe import refuse_constant
from harnessweaver.support.schemas import Schema

_LATER = "later"
# For the kinds of request whose answers don't explain themselves.
_HELP = {
    "unknown_outcome": (
        "happened: it went through, and the run goes on with the result that you give.",
        "retry: call it again. If the first attempt did go through, it happens twice.",
        "stop: end the run. Nothing is undone.",
    ),
    "diverged": (
        "retry: check again, as after a rollback. Nothing that is done is repeated.",
        "continue: the earlier call stands, and the new one is made as well.",
        "stop: end the run without the new call. Nothing is undone.",
    ),
}


def printable(text: str) -> str:
    """Spell out whatever would steer a terminal, or hide from its reader."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def for_people(result: hw.RunResult) -> list[hw.ApprovalRequest]:
    return [request for request in result.approvals if answers_to(request.kind)]


def answer_requests(
    loop: asyncio.Runner, harness: hw.Harness, result: hw.RunResult, approver: str, starter: str
) -> hw.RunResult:
    """Ask the person at the terminal about each open request.

    They are trusted to hold whatever role it needs, since they can already run the app's code.
    """
    run_id = result.run_id
    seen: set[tuple[str, str | None]] = set()
    while unseen := [r for r in for_people(result) if (r.approval_id, r.approver_role) not in seen]:
        request = unseen[0]
        _describe(request)
        role = request.approver_role
        is_starters = request.kind == "question" and role is None
        who = hw.Principal(id=starter if is_starters else approver, roles=(role,) if role else ())
        if answer := _ask(request):
            try:
                loop.run(
                    harness.approve(request.run_id, request.approval_id, approver=who, **answer)
                )
            except hw.errors.ValidationFailed as error:
                _say(error.message)
                continue
            except (hw.errors.PolicyDenied, hw.errors.NotFound) as error:
                _say(error.message)
            result = loop.run(harness.result(run_id))
        # A request that needs more people stays open after this answer. It isn't asked again,
        # because one person counts only once.
        seen.add((request.approval_id, role))
    return result


def _describe(request: hw.ApprovalRequest) -> None:
    _say(f"\n{request.question or request.reason}")
    for earlier in request.earlier_calls:
        _say(f"Earlier call: {_spelled_out(earlier)}")
    if request.call:
        _say(f"{'New call: ' if request.earlier_calls else ''}{_spelled_out(request.call)}")
    for line in _HELP.get(request.kind, ()):
        _say(f"  {line}")
    if request.approver_role:
        _say(f"You answer for the role {request.approver_role}.")


def _spelled_out(call: hw.ToolCall) -> str:
    return f"{call.name} {json.dumps(call.arguments, indent=2, ensure_ascii=False)}"


def _ask(request: hw.ApprovalRequest) -> dict[str, Any] | None:
    if request.answer_schema is not None:
        text = click.prompt("Answer (nothing for later)", "", show_default=False, err=True)
        return (
            {"decision": "answer", "result": _value(text, request.answer_schema)} if text else None
        )
    choices = [choice for choice in answers_to(request.kind) if choice != "edit" or request.call]
    decision = click.prompt("Answer", type=click.Choice([*choices, _LATER]), err=True)
    answer: dict[str, Any] = {"decision": decision}
    if decision == "edit":
        answer["edited_args"] = click.prompt("All arguments, as JSON", value_proc=_object, err=True)
    elif decision == "happened":
        answer["result"] = click.prompt("Its result, as JSON", "{}", value_proc=_object, err=True)
    elif decision in ("reject", "stop"):
        answer["reason"] = click.prompt("Reason", "", show_default=False, err=True) or None
    return None if decision == _LATER else answer


def _value(text: str, schema: dict[str, Any]) -> Any:
    """The text itself where that fits, so that 00417 can stay text. Otherwise it is JSON."""
    if Schema(schema).errors(text):
        with suppress(ValueError, RecursionError):
            return json.loads(text, parse_constant=refuse_constant)
    return text


def _object(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    raise click.BadParameter('Write a JSON object on one line, such as {"usd": 50}.')


def _say(text: str) -> None:
    click.echo(printable(text), err=True)
