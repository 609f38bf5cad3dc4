"""Short ways to write a scripted model."""

from collections.abc import Iterable, Mapping
from typing import Any

from harnessweaver.providers.builtin.scripted.model import ScriptedModel
from harnessweaver.providers.builtin.scripted.script import Reply, Rule, Script, ScriptedCall
from harnessweaver.support.jsonsafe import to_json

_Reply = Reply | str | Mapping[str, Any]


def scripted(
    *replies: _Reply | list[Reply],
    rules: Iterable[Rule | Mapping[str, Any]] = (),
    repeat_last: bool = True,
) -> ScriptedModel:
    """A model that gives these replies in order, and keeps what it was asked in `.requests`.

    A list of `tool_call`s is one turn that asks for them all.
    """
    turns = [_one_turn(each) if isinstance(each, list) else each for each in replies]
    settings = {"replies": turns, "rules": list(rules), "repeat_last": repeat_last}
    return ScriptedModel(Script.model_validate(settings))


def reply(**fields: Any) -> Reply:
    """A reply from any of its fields, such as `text`, `tool_calls`, `usage` or `fail`."""
    return Reply.model_validate(to_json(fields))


def text(value: str, **fields: Any) -> Reply:
    """A text answer. Keywords are further fields of a reply, such as `cost_usd` or `chunks`."""
    return Reply(text=value, **fields)


def output(value: Any, **fields: Any) -> Reply:
    """A structured answer: JSON values, a Pydantic model or a dataclass."""
    return reply(output=value, **fields)


def tool_call(name: str, /, **arguments: Any) -> Reply:
    """A turn that asks for one tool."""
    return Reply(tool_calls=(ScriptedCall(name=name, arguments=arguments),))


def _one_turn(parts: list[Reply]) -> Reply:
    return Reply(
        text="".join(part.text or "" for part in parts),
        tool_calls=tuple(call for part in parts for call in part.tool_calls),
    )
