"""Runs the text of the Connect an agent page as whoever pastes it would."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.needs import missing, need_program
from tests.support.server import PATIENCE

# What a desktop client does with its settings.
_MCP_CLIENT = """
import asyncio, json, sys
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

async def main():
    [server] = json.loads(sys.argv[1])["mcpServers"].values()
    assert server["type"] == "http"
    async with httpx2.AsyncClient(headers=server["headers"], timeout=60) as http:
        async with Client(streamable_http_client(server["url"], http_client=http)) as client:
            print([tool.name for tool in (await client.list_tools()).tools])
            for call in sys.argv[2:]:
                print((await client.call_tool(*json.loads(call))).content[0].text)

asyncio.run(main())
"""


def need_clients():
    """The folder in which examples/gateway has installed LangGraph and the others."""
    folder = os.environ.get("HARNESSWEAVER_TEST_CLIENTS")
    how = (
        "run `python examples/gateway/run.py --install-only --scratch FOLDER`, "
        "and set HARNESSWEAVER_TEST_CLIENTS to that folder"
    )
    return Path(folder) if folder else missing("The examples' installation", how)


def run_pasted(client, text, key, *calls, **env):
    """Returns what it prints. An MCP client also makes `calls`, each a name and its arguments."""
    folder = None
    match client:
        case "mcp":
            command = [sys.executable, "-c", _MCP_CLIENT, text, *map(json.dumps, calls)]
        case "openai" | "anthropic":
            command = [sys.executable, "-"]
        case "langgraph" | "agents":
            command = [need_clients() / "venv/bin/python", "-"]
        case "typescript":
            folder = need_clients()
            (folder / (name := f"pasted-{os.getpid()}.mts")).write_text(text)
            command = [folder / "node_modules/.bin/tsx", name]
        case "curl":
            need_program("curl", "install it with your package manager")
            command = ["sh"]
    env = {"PATH": os.environ["PATH"], "HARNESSWEAVER_API_KEY": key, **env}
    done = subprocess.run(
        command,
        input=text,
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert done.returncode == 0, f"{text}\n{done.stdout}{done.stderr}"
    return done.stdout
