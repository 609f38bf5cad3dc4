"""The results of MCP's methods, as JSON."""

from collections.abc import Sequence
from importlib.metadata import version

from dashboard.gateway.answers import EARLIER, Answer, offered_tools
from dashboard.gateway.callers import Caller
from harnessweaver import RunResult
from harnessweaver.contract.base import JsonObject
from harnessweaver.kit import as_text

_SERVER = {"name": "harnessweaver", "version": version("harnessweaver")}
_INSTRUCTIONS = (
    "Some calls need a person's approval. If a result says that the call is not done yet, call "
    "the tool again with exactly the same arguments."
)
# An administrator may change a tenant's tools at any time.
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


def initialized(caller: Caller, revision: object) -> JsonObject:
    return {"protocolVersion": revision, "serverInfo": _SERVER, **_about(caller)}


def discovered(caller: Caller, revisions: Sequence[str]) -> JsonObject:
    return {"supportedVersions": list(revisions), **_about(caller), **_UNCACHED}


def _about(caller: Caller) -> JsonObject:
    instructions = " ".join(filter(None, [caller.plan.task.description, _INSTRUCTIONS]))
    return {"capabilities": {"tools": {"listChanged": False}}, "instructions": instructions}


def tool_list(caller: Caller, *, is_modern: bool) -> JsonObject:
    tools = [
        {
            "name": tool.name,
            "description": tool.description,
            # MCP insists on the type, which a manifest may leave out.
            "inputSchema": {**tool.input_schema, "type": "object"},
        }
        for tool in offered_tools(caller)
    ]
    return {"tools": tools, **(_UNCACHED if is_modern else {})}


def as_modern(result: JsonObject) -> JsonObject:
    meta = {"io.modelcontextprotocol/serverInfo": _SERVER, **result.get("_meta", {})}
    return {**result, "resultType": "complete", "_meta": meta}


def tool_result(answer: Answer, run: RunResult, is_earlier: bool) -> JsonObject:
    """Notes are text blocks after the result's own, since a model is shown nothing else.

    Some clients show it `structuredContent` in place of the text, so a result that has notes
    has them there too.
    """
    notes = [EARLIER] if is_earlier and answer.kind != "not_yet" else []
    if edited := answer.facts.get("edited_arguments"):
        notes.append(f"An approver edited the arguments, and the call ran with: {as_text(edited)}")
    if answer.facts.get("truncated"):
        notes.append("The result was too long, and its end is cut off.")
    if answer.kind == "done":
        value = answer.facts["result"]
        text, structured = as_text(value), value if isinstance(value, dict) else None
        if notes and structured is not None:
            structured = {"result": value, "note": " ".join(notes)}
    elif answer.kind == "not_yet":
        text = answer.message
        structured = {"status": run.status.value, "message": text, **answer.facts}
    else:
        text, structured = f"{answer.message} ({answer.code})", None
    return {
        "content": [{"type": "text", "text": each} for each in (text, *notes)],
        **({} if structured is None else {"structuredContent": structured}),
        "isError": answer.kind not in ("done", "not_yet"),
        "_meta": {
            "harnessweaver/run_id": run.run_id,
            "harnessweaver/status": run.status.value,
            "harnessweaver/earlier": is_earlier,
        },
    }
