"""The tool with which a model asks whoever started the run."""

from collections.abc import Sequence
from itertools import groupby

from pydantic import Field, ValidationError

from harnessweaver import RunContext, ToolCall, ToolResult, ToolSpec
from harnessweaver.errors import RunBlocked
from harnessweaver.kit import Frozen, Json


class _Asked(Frozen):
    question: str = Field(pattern=r"\S", max_length=2_000)
    choices: list[str] | None = Field(default=None, max_length=50)


ASK_USER = ToolSpec(
    name="ask_user",
    description="Ask the user for something that you need, and wait for the answer.",
    input_schema={
        "type": "object",
        "properties": {
            "question": {"type": "string"},
            "choices": {
                "type": "array",
                "items": {"type": "string"},
                "description": "The possible answers. Leave it out for free text.",
            },
        },
        "required": ["question"],
        "additionalProperties": False,
    },
)


async def call_tools_or_ask(ctx: RunContext, calls: Sequence[ToolCall]) -> list[ToolResult]:
    """One turn's calls, in order, of which any may be a question."""
    results = []
    for are_questions, group in groupby(calls, key=lambda call: call.name == ASK_USER.name):
        if are_questions:
            results += [await _ask(ctx, call) for call in group]
        else:
            results += await ctx.call_tools(list(group), allowed=ctx.definition.tools)
    return results


async def _ask(ctx: RunContext, call: ToolCall) -> ToolResult:
    session = ctx.session()
    try:
        proposed = _Asked.model_validate(call.arguments)
        # These are the model's words to a person, as its final answer is.
        question, *choices = await session.guard(
            "output", [proposed.question, *(proposed.choices or ())]
        )
    except ValidationError:
        return _not_asked(call, "Give a question of up to 2,000 characters, and up to 50 choices.")
    except RunBlocked as objection:
        if objection.details.get("code") != "retry_not_supported":
            raise
        return _not_asked(call, objection.message)
    wanted: Json = {"type": "string", "enum": list(dict.fromkeys(choices))} if choices else str
    return ToolResult(call_id=call.id, output=await session.ask(question, wanted), untrusted=False)


def _not_asked(call: ToolCall, why: str) -> ToolResult:
    return ToolResult(call_id=call.id, output={"error": "NotAsked", "reason": why}, is_error=True)
