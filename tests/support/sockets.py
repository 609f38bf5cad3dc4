"""The live socket, opened in the test's own process."""

import json
from contextlib import asynccontextmanager

from asgiref.testing import ApplicationCommunicator

from dashboard.asgi import application
from dashboard.core.database import in_database

HERE = {"host": "localhost:8000", "origin": "http://localhost:8000"}


async def cookie_of(make):
    client = await in_database(lambda: make().client())
    return {**HERE, "cookie": f"sessionid={client.cookies['sessionid'].value}"}


class Socket(ApplicationCommunicator):
    async def until(self, wanted):
        """Every hint up to the first that `wanted` accepts."""
        hints = []
        while not hints or not wanted(hints[-1]):
            hints.append(json.loads((await self.receive_output(20))["text"]))
        return hints

    async def closing_code(self):
        while (message := await self.receive_output(20))["type"] != "websocket.close":
            pass
        return message["code"]


@asynccontextmanager
async def opened(headers, query="topic=runs&topic=requests", path="/live/"):
    pairs = [(name.encode(), value.encode()) for name, value in headers.items() if value]
    scope = {"type": "websocket", "path": path, "query_string": query.encode(), "headers": pairs}
    socket = Socket(application, scope)
    await socket.send_input({"type": "websocket.connect"})
    socket.accepted = (await socket.receive_output(20))["type"] == "websocket.accept"
    try:
        yield socket
    finally:
        await socket.send_input({"type": "websocket.disconnect", "code": 1000})
        await socket.wait(20)
