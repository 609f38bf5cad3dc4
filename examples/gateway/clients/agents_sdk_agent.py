"""An OpenAI Agents SDK agent whose tools are on an MCP server.

OPENAI_BASE_URL says where its model is, and MCP_URL where its tools are.
"""

import asyncio
import os
import sys

from agents import Agent, ModelSettings, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp

set_tracing_disabled(True)


async def main(request: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ['MCP_TOKEN']}"}
    shop = MCPServerStreamableHttp(
        {"url": os.environ["MCP_URL"], "headers": headers},
        # The default is 5 seconds, which is less than a person takes.
        client_session_timeout_seconds=60,
    )
    async with shop:
        agent = Agent(
            name="Support",
            model="main",
            model_settings=ModelSettings(temperature=0, max_tokens=200),
            mcp_servers=[shop],
            tool_use_behavior="stop_on_first_tool",
        )
        print((await Runner.run(agent, request)).final_output)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
