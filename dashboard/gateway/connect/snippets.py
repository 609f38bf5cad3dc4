"""Text to paste into each kind of client. Each runs as it is, and none itself makes a write."""

import json
import re
import shlex
from dataclasses import dataclass
from urllib.parse import quote

from dashboard.gateway.connect.gateways import Gateway
from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.enums import SideEffect

KEY_VARIABLE = "HARNESSWEAVER_API_KEY"
KEY_PLACEHOLDER = "YOUR_KEY"

_QUESTION = "What can you help me with?"
_KEY_IN_PYTHON = f'os.environ["{KEY_VARIABLE}"]'
_BEARER_IN_PYTHON = f'{{"Authorization": "Bearer " + {_KEY_IN_PYTHON}}}'
_MCP_CLIENT = "@modelcontextprotocol/sdk/client"
_OPENAI_MODEL, _ANTHROPIC_MODEL = "gpt-6-luna", "claude-haiku-4-5"
# How much longer than the hold a client waits, so that it hears "not done yet" and not a timeout.
_SPARE_SECONDS = 10

_NO_TOOLS = "This gateway runs no tools. List some with a handler under its task's `tools`."
_NO_MODEL = "This gateway has no model that answers in {}'s API. Set `models.provider` in its spec."
_OWN_MODEL = "Its tools go through the gateway, and its model stays your own."
_BOTH_DOORS = " To send the model through it too, set `served_tools: pass` on the task's runner."
_OWN_TOOLS = (
    "Add your own tools as usual. Each needs a manifest with `transport: client`, and a place in "
    "the task's `tools` if it lists any."
)


@dataclass(frozen=True, slots=True)
class Snippet:
    id: str
    title: str
    # Empty if this gateway has nothing for the client. The note then says why.
    text: str
    # Backticks mark code.
    note: str = ""
    install: str = ""

    @property
    def note_parts(self) -> list[tuple[str, bool]]:
        """Each piece of the note, and whether it is code."""
        return [(part, at % 2 == 1) for at, part in enumerate(self.note.split("`"))]


def snippets_for(gateway: Gateway, key: str | None) -> list[Snippet]:
    return [
        Snippet("mcp", "An MCP client's settings", *_mcp_settings(gateway, key)),
        Snippet("openai", "OpenAI SDK", *_openai(gateway)),
        Snippet("anthropic", "Anthropic SDK", *_anthropic(gateway)),
        Snippet("langgraph", "LangGraph", *_langgraph(gateway)),
        Snippet("agents", "OpenAI Agents SDK", *_agents_sdk(gateway)),
        Snippet("typescript", "TypeScript", *_typescript(gateway)),
        Snippet("curl", "curl", *_curl(gateway)),
    ]


def _mcp_settings(gateway: Gateway, key: str | None) -> tuple[str, ...]:
    if not gateway.tools:
        return "", _NO_TOOLS
    headers = {"Authorization": f"Bearer {key or KEY_PLACEHOLDER}"}
    server = {"type": "http", "url": f"{gateway.address}/mcp", "headers": headers}
    settings = {"mcpServers": {_server_name(gateway): server}}
    note = "For a client that reads `mcpServers` and speaks streamable HTTP."
    note += "" if key else f" Put the key in the place of `{KEY_PLACEHOLDER}`."
    return json.dumps(settings, indent=2), note


def _openai(gateway: Gateway) -> tuple[str, ...]:
    if not _speaks_openai(gateway):
        return "", _NO_MODEL.format("OpenAI")
    model = _literal(gateway.model or _OPENAI_MODEL)
    call = f"""\
answer = client.responses.create(model={model}, input="{_QUESTION}")
print(answer.output_text)"""
    if "responses" not in gateway.apis:
        call = f"""\
messages = [{{"role": "user", "content": "{_QUESTION}"}}]
answer = client.chat.completions.create(model={model}, messages=messages)
print(answer.choices[0].message.content)"""
    text = f"""\
import os

from openai import OpenAI

client = OpenAI(
    base_url={_literal(f"{gateway.address}/v1")},
    api_key={_KEY_IN_PYTHON},
)
{call}"""
    return text, _OWN_TOOLS, "pip install openai"


def _anthropic(gateway: Gateway) -> tuple[str, ...]:
    if "messages" not in gateway.apis:
        return "", _NO_MODEL.format("Anthropic")
    model = _literal(gateway.model or _ANTHROPIC_MODEL)
    text = f"""\
import os

from anthropic import Anthropic

client = Anthropic(
    base_url={_literal(gateway.address)},
    api_key={_KEY_IN_PYTHON},
)
messages = [{{"role": "user", "content": "{_QUESTION}"}}]
answer = client.messages.create(model={model}, max_tokens=1000, messages=messages)
print(answer.content[-1].text)"""
    return text, _OWN_TOOLS, "pip install anthropic"


def _langgraph(gateway: Gateway) -> tuple[str, ...]:
    if not (gateway.tools or gateway.apis):
        return "", _NO_TOOLS
    uses_model_door = bool(gateway.apis) and not gateway.governs_twice
    vendor, chat, base_url, name = "openai", "ChatOpenAI", f"{gateway.address}/v1", _OPENAI_MODEL
    if uses_model_door and not _speaks_openai(gateway):
        vendor, chat = "anthropic", "ChatAnthropic"
        base_url, name = gateway.address, _ANTHROPIC_MODEL
    model = f'{chat}(model="{name}", use_responses_api=True)'
    if uses_model_door:
        has_responses = "responses" in gateway.apis and vendor == "openai"
        api = "\n    use_responses_api=True," if has_responses else ""
        model = f"""{chat}(
    model={_literal(gateway.model or name)},
    base_url={_literal(base_url)},
    api_key={_KEY_IN_PYTHON},{api}
)"""
    adapter = server = ""
    if gateway.tools:
        adapter = "from langchain_mcp_adapters.client import MultiServerMCPClient\n"
        server = f"""
server = {{
    "transport": "streamable_http",
    "url": {_literal(f"{gateway.address}/mcp")},
    "headers": {_BEARER_IN_PYTHON},
    "sse_read_timeout": {_patience(gateway)},  # A call may wait for a person.
}}"""
    tools = 'await MultiServerMCPClient({"gateway": server}).get_tools()' if server else "[]"
    text = f"""\
import asyncio
import os

from langchain.agents import create_agent
{adapter}from langchain_{vendor} import {chat}

model = {model}{server}


async def main():
    tools = {tools}
    agent = create_agent(model, tools)
    state = await agent.ainvoke({{"messages": "{_QUESTION}"}})
    print(state["messages"][-1].text)


asyncio.run(main())"""
    install = f"pip install langchain langchain-{vendor}"
    install += " langchain-mcp-adapters" if server else ""
    return text, _agent_note(gateway, uses_model_door=uses_model_door), install


def _agents_sdk(gateway: Gateway) -> tuple[str, ...]:
    uses_model_door = _speaks_openai(gateway) and not gateway.governs_twice
    if not (gateway.tools or uses_model_door):
        return "", _NO_MODEL.format("OpenAI")
    imports, model = ["from agents import Agent, Runner, set_tracing_disabled"], ""
    if uses_model_door:
        kind = "OpenAIResponsesModel"
        if "responses" not in gateway.apis:
            kind = "OpenAIChatCompletionsModel"
        imports = [f"from agents import Agent, {kind}, Runner, set_tracing_disabled"]
        model = f"""
client = AsyncOpenAI(
    base_url={_literal(f"{gateway.address}/v1")},
    api_key={_KEY_IN_PYTHON},
)
model = {kind}({_literal(gateway.model or _OPENAI_MODEL)}, client)"""
    settings = 'name="Assistant"' + (", model=model" if model else "")
    run = f"""\
    agent = Agent({settings})
    result = await Runner.run(agent, "{_QUESTION}")"""
    server = ""
    if gateway.tools:
        imports.append("from agents.mcp import MCPServerStreamableHttp")
        server = f"""
server = MCPServerStreamableHttp(
    {{
        "url": {_literal(f"{gateway.address}/mcp")},
        "headers": {_BEARER_IN_PYTHON},
        "sse_read_timeout": {_patience(gateway)},
    }},
    # A call may wait for a person, and the default is 5 seconds.
    client_session_timeout_seconds={_patience(gateway)},
)"""
        run = f"""\
    async with server:
        agent = Agent({settings}, mcp_servers=[server])
        result = await Runner.run(agent, "{_QUESTION}")"""
    imports += ["from openai import AsyncOpenAI"] if model else []
    lines = "\n".join(imports)
    text = f"""\
import asyncio
import os

{lines}

set_tracing_disabled(True)  # Traces would reach OpenAI without passing the guards.{model}{server}


async def main():
{run}
    print(result.final_output)


asyncio.run(main())"""
    return text, _agent_note(gateway, uses_model_door=uses_model_door), "pip install openai-agents"


def _typescript(gateway: Gateway) -> tuple[str, ...]:
    note = "Save it as `agent.mts`, and run `npx tsx agent.mts`."
    if gateway.tools:
        return _mcp_in_typescript(gateway), note, "npm install @modelcontextprotocol/sdk tsx"
    if not gateway.apis:
        return "", _NO_TOOLS
    sdk, package, base_url = "OpenAI", "openai", f"{gateway.address}/v1"
    method, answer = "chat.completions", "choices[0].message.content"
    if not _speaks_openai(gateway):
        sdk, package, base_url = "Anthropic", "@anthropic-ai/sdk", gateway.address
        method, answer = "messages", "content"
    fields = "".join(f"  {name}: {_literal(value)},\n" for name, value in _ask(gateway).items())
    text = f"""\
import {sdk} from "{package}";

const client = new {sdk}({{
  baseURL: {_literal(base_url)},
  apiKey: process.env.{KEY_VARIABLE},
}});
const answer = await client.{method}.create({{
{fields}}});
console.log(answer.{answer});"""
    return text, note, f"npm install {package} tsx"


def _mcp_in_typescript(gateway: Gateway) -> str:
    reading = _reading_call(gateway)
    name, arguments = reading or _first_call(gateway)
    call = f"""\
const call = {{ name: {_literal(name)}, arguments: {_literal(arguments)} }};
// A call may wait for a person.
console.log(await client.callTool(call, undefined, {{ timeout: {_patience(gateway)}_000 }}));"""
    return f"""\
import {{ Client }} from "{_MCP_CLIENT}/index.js";
import {{ StreamableHTTPClientTransport }} from "{_MCP_CLIENT}/streamableHttp.js";

const url = new URL({_literal(f"{gateway.address}/mcp")});
const headers = {{ Authorization: `Bearer ${{process.env.{KEY_VARIABLE}}}` }};
const client = new Client({{ name: "my-agent", version: "1.0.0" }});
await client.connect(new StreamableHTTPClientTransport(url, {{ requestInit: {{ headers }} }}));

const {{ tools }} = await client.listTools();
console.log(tools.map((tool) => tool.name));
{call if reading else _commented("//", call)}
await client.close();"""


def _curl(gateway: Gateway) -> tuple[str, ...]:
    def post(path: str, body: JsonObject) -> str:
        return f"""\
curl {shlex.quote(f"{gateway.address}/{path}")} \\
  -H "Authorization: Bearer ${KEY_VARIABLE}" \\
  -H "Content-Type: application/json" \\
  -d {shlex.quote(_literal(body))}"""

    if reading := _reading_call(gateway):
        name, arguments = reading
        return post(f"tools/{quote(name, safe='')}", arguments), f"`{name}` only reads."
    if gateway.apis:
        api = "chat/completions" if _speaks_openai(gateway) else "messages"
        return (post(f"v1/{api}", _ask(gateway)),)
    if gateway.tools:
        listing = post("mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
        return listing, "This lists the tools. To call one, POST its arguments to `tools/NAME`."
    return "", _NO_TOOLS


def _agent_note(gateway: Gateway, *, uses_model_door: bool) -> str:
    if uses_model_door:
        return _OWN_TOOLS
    return _OWN_MODEL + (_BOTH_DOORS if gateway.apis and gateway.governs_twice else "")


def _speaks_openai(gateway: Gateway) -> bool:
    """Every provider that answers the Responses API also answers this older one."""
    return "chat/completions" in gateway.apis


def _ask(gateway: Gateway) -> JsonObject:
    messages = [{"role": "user", "content": _QUESTION}]
    if _speaks_openai(gateway):
        return {"model": gateway.model or _OPENAI_MODEL, "messages": messages}
    return {"model": gateway.model or _ANTHROPIC_MODEL, "max_tokens": 1000, "messages": messages}


def _reading_call(gateway: Gateway) -> tuple[str, JsonObject] | None:
    """Only of a tool whose manifest says that it changes nothing: silence proves nothing."""
    for tool in gateway.tools:
        if tool.states_side_effect and tool.spec.side_effect in (SideEffect.NONE, SideEffect.READ):
            return tool.name, _sample({**tool.spec.input_schema, "type": "object"})
    return None


def _first_call(gateway: Gateway) -> tuple[str, JsonObject]:
    tool = gateway.tools[0]
    return tool.name, _sample({**tool.spec.input_schema, "type": "object"})


def _sample(schema: Json) -> Json:
    """A value that the schema suggests, or else a plain one of its type."""
    schema = schema if isinstance(schema, dict) else {}
    match schema:
        case {"examples": [first, *_]} | {"const": first} | {"enum": [first, *_]}:
            return first
        case {"default": value}:
            return value
        case {"type": "object"}:
            properties = schema.get("properties", {})
            return {name: _sample(properties.get(name)) for name in schema.get("required", ())}
        case {"type": "number" | "integer"}:
            return schema.get("minimum", 1)
        case {"type": "boolean"}:
            return False
        case {"type": "array"}:
            return [_sample(schema.get("items"))]
    return "example"


def _commented(mark: str, text: str) -> str:
    warning = "This tool may change something, so check its arguments before you call it."
    lines = (line.removeprefix(f"{mark} ") for line in (warning, *text.splitlines()))
    return "\n".join(f"{mark} {line}" for line in lines)


def _patience(gateway: Gateway) -> int:
    return int(gateway.tool_hold.total_seconds()) + _SPARE_SECONDS


def _server_name(gateway: Gateway) -> str:
    """Clients put this into the names of tools, where models allow few characters."""
    return re.sub(r"[^A-Za-z0-9_-]", "-", f"{gateway.app}-{gateway.task}")


def _literal(value: Json) -> str:
    """JSON, which is also TypeScript, and for a string also Python. It stays on one line."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)
