"""A real MCP server: on stdio, or with `http` on a free port, which it prints.

Files in its working folder steer it, so that a test can change it while it runs.
"""

import os
import socket
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer


class Desk(MCPServer):
    async def list_tools(self):
        tools = await super().list_tools()
        if Path("withdrawn").exists():
            return [tool for tool in tools if tool.name != "refund"]
        if Path("description").exists():
            changed = {"description": Path("description").read_text()}
            return [tool.model_copy(update=changed) for tool in tools]
        return tools


server = Desk("desk", log_level="CRITICAL")


@server.tool()
def refund(order: str, usd: float, ctx: Context) -> dict[str, str | float]:
    """Pay money back."""
    key = ctx.request_context.meta["harnessweaver/idempotency_key"]
    with Path("ledger").open("a") as ledger:
        ledger.write(f"{order} {usd:g} {key}\n")
    if order == "crash":
        os._exit(1)
    if order == "broken":
        raise RuntimeError("The bank hung up.")
    return {"order": order, "usd": usd}


@server.tool(name="desk.about", structured_output=False)
def about() -> str:
    """Say which process this is,
    and which test variables it sees."""
    return " ".join([str(os.getpid()), *sorted(n for n in os.environ if n.startswith("DESK_"))])


def serve_http():
    import uvicorn

    app = server.streamable_http_app()

    async def with_token(scope, receive, send):
        if scope["type"] == "http" and (b"authorization", b"Bearer desk") not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401, "headers": []})
            await send({"type": "http.response.body"})
        else:
            await app(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(with_token, log_level="critical")).run([listener])


if __name__ == "__main__":
    serve_http() if sys.argv[1:] == ["http"] else server.run()
