"""Drafts of manifests, from the tools that a gateway's clients have offered without one."""

import re
from functools import partial

from harnessweaver.cli.tool_sources import Broken, Draft, Imported, refers_outside
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.ports import network_allowed
from harnessweaver.contract.tools import ToolSpec
from harnessweaver.support.outbound import headers_from_env, http_client
from harnessweaver.support.schemas import Schema

KEY_VARIABLE = "HARNESSWEAVER_API_KEY"

# A client's own base_url may be pasted too.
_ADDRESS = re.compile(r"(https?://[^\s?#]+?/gateway/[^\s?#]+?/[^\s?#/]+?)(/v1)?/?")
_SECONDS = 60


async def from_gateway(url: str) -> list[Draft]:
    if (address := _ADDRESS.fullmatch(url)) is None:
        raise SpecError("--gateway takes an address like http://127.0.0.1:8000/gateway/APP/TASK.")
    tools = await _listed(f"{address[1]}/offered-tools")
    return [Draft(tool.name, partial(_describe, tool)) for tool in tools]


async def _listed(url: str) -> list[ToolSpec]:
    import httpx2

    if not network_allowed():
        raise SpecError("Test mode forbids asking a gateway. Unset HARNESSWEAVER_TEST_MODE.")
    try:
        headers = headers_from_env({"x-api-key": KEY_VARIABLE})
    except LookupError as error:
        raise SpecError(f"{error} It takes a key that may run the gateway's task.") from None
    try:
        async with http_client(_SECONDS) as client:
            response = await client.get(url, headers=headers)
        body = response.json()
        if not response.is_success:
            raise SpecError(f"The gateway refused: {body['message']}")
        fields = ToolSpec.model_fields
        return [ToolSpec(**{field: tool[field] for field in fields}) for tool in body["tools"]]
    except (httpx2.RequestError, httpx2.InvalidURL):
        raise SpecError("The gateway can't be reached. Check --gateway.") from None
    except (ValueError, LookupError, TypeError):
        raise SpecError("That server doesn't answer as a gateway does. Check --gateway.") from None


def _describe(tool: ToolSpec, name: str) -> Imported:
    """Any client could have written the schema, and one that doesn't load would stop the app."""
    if refers_outside(tool.input_schema):
        raise Broken("Its schema has a $ref that leads outside it.")
    try:
        Schema(tool.input_schema)
    except SpecError as error:
        raise Broken(error.message) from None
    return Imported(tool.model_copy(update={"name": name}), {"transport": "client"})
