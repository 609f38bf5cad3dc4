"""Gives a tool the real values behind placeholders, in the arguments that its manifest names."""

from collections.abc import Iterator

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.controls.catalogue import Tool
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.state.placeholders import Placeholders
from harnessweaver.engine.tools.governor import SOURCE, shown
from harnessweaver.support.jsonsafe import strings_in
from harnessweaver.support.placeholders import ENTITIES, ESCAPED, NUMBERED, PLAIN


def restore(run: Run, call: ToolCall) -> ToolCall:
    """Only an argument that is exactly one placeholder is restored, so no value can be moved."""
    tool = run.plan.tools.get(call.name)
    if tool is None:
        return call
    restored = {
        name: _typed(entry.value, tool, name)
        for name in tool.rules.restore
        if (entry := run.state.placeholders.get(call.arguments.get(name)))
    }
    return call.model_copy(update={"arguments": call.arguments | restored}) if restored else call


def _typed(value: str, tool: Tool, argument: str) -> Json:
    schema = tool.rules.input_schema.get("properties", {}).get(argument)
    wants_number = isinstance(schema, dict) and schema.get("type") in ("integer", "number")
    return int(value) if wants_number and value.isdecimal() else value


async def take_in_edit(proposed: ToolCall, edited: JsonObject, placeholders: Placeholders) -> None:
    """A value that an approver wrote in a placeholder's stead is kept from the model too."""
    for name, value in edited.items():
        entry = placeholders.get(proposed.arguments.get(name))
        if entry and value and type(value) in (str, int) and not NUMBERED.search(str(value)):
            placeholders.assign(entry.entity, str(value))


def refuse_unrestored(run: Run, tool: Tool, call: ToolCall) -> None:
    """For a tool that writes. Raises RunBlocked."""
    if not (run.plan.uses_placeholders or run.state.placeholders or tool.rules.restore):
        return
    for name, value in call.arguments.items():
        if problem := next(_problems(run, tool, name, value), None):
            reason = f"{tool.name} was about to get a placeholder in {shown(name)}. {problem}"
            raise run.controls.blocked(SOURCE, "placeholder_not_restored", reason, step=2)


def _problems(run: Run, tool: Tool, name: str, value: Json) -> Iterator[str]:
    placeholders, is_restored = run.state.placeholders, name in tool.rules.restore
    for text in strings_in({name: value}):
        if is_restored and ESCAPED.fullmatch(text):
            yield "It came from outside this run, so `restore` has no value for it."
        for found in NUMBERED.finditer(text):
            if found[1] not in ENTITIES and found[1] not in placeholders.entities:
                continue
            if not placeholders.get(found[0]):
                yield f"No guard of this run made {found[0]}, so `restore` has no value for it."
            elif is_restored:
                yield f"`restore` applies only where the argument is exactly {found[0]}."
            else:
                yield (
                    f"If the tool should have the real value of {found[0]}, add "
                    f"`restore: [{shown(name)}]` to its manifest."
                )


def warn_of_plain_placeholders(run: Run, call: ToolCall, place: str) -> None:
    found = (mark for text in strings_in(call.arguments) for mark in PLAIN.finditer(text))
    if mark := next((mark[0] for mark in found if mark[1] in ENTITIES), None):
        reason = (
            f"{shown(call.name)} is given {mark} and not the value that a guard took out. If it "
            "needs the value, set `reversible: true` on the guard and `restore` in its manifest"
        )
        run.timeline.note("placeholder_sent", {"place": place, "tool": call.name}, reason=reason)
