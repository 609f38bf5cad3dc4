"""The script in LangGraph, which commits each step before it takes the next."""

import itertools
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.message import _messages_delta_reducer
from langgraph.types import Command, interrupt
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from benchmarks.peers.script import CONCURRENCY, MAX_STEPS, Approve, Contestant, Json, Script
from benchmarks.peers.storage import Store, durability_queries

POOL_SIZE = 10


def build_graph(script: Script, saver: Any, *, gated: bool = False, delta: bool = False) -> Any:
    """Two plain nodes. With `delta`, a checkpoint stores only the messages that are new."""

    class DeltaState(TypedDict):
        messages: Annotated[list[Any], DeltaChannel(_messages_delta_reducer)]

    async def reply(messages: list[Any]) -> AIMessage:
        turn = len(messages) // 2
        text, wants_tool = await script.model(turn)
        calls = [{"name": "lookup", "args": {"key": turn}, "id": f"call_{turn}"}]
        return AIMessage(text, tool_calls=calls if wants_tool else [])

    async def model_node(state: Any) -> Json:
        return {"messages": [await reply(state["messages"])]}

    async def tool_node(state: Any) -> Json:
        call = state["messages"][-1].tool_calls[0]
        if gated:
            interrupt(call)
        return {"messages": [ToolMessage(await script.tool(), tool_call_id=call["id"])]}

    async def route(state: Any) -> str:
        return "tool" if state["messages"][-1].tool_calls else END

    graph: Any = StateGraph(DeltaState if delta else MessagesState)
    graph.add_node("model", model_node)
    graph.add_node("tool", tool_node)
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", route, ["tool", END])
    graph.add_edge("tool", "model")
    return graph.compile(checkpointer=saver)


async def invoke(graph: Any, value: Any, thread: str, durability: str | None) -> Any:
    config = {"configurable": {"thread_id": thread}, "recursion_limit": MAX_STEPS}
    return await graph.ainvoke(value, config, durability=durability)


@asynccontextmanager
async def contestant(
    script: Script, store: Store, delta: bool = False, saver_per_run: bool = False
) -> AsyncIterator[Contestant]:
    settings: Json = {}
    saver: Any
    async with AsyncExitStack() as stack:
        if store.dsn:
            options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
            pool: Any = AsyncConnectionPool(
                store.dsn, min_size=POOL_SIZE, kwargs=options, open=False
            )
            await stack.enter_async_context(pool)
            await pool.wait()
            saver = AsyncPostgresSaver(pool)
            await saver.setup()
            async with pool.connection() as conn:
                for sql in durability_queries(store).values():
                    settings.update(await (await conn.execute(sql)).fetchone())
        elif store.path:
            saver = await stack.enter_async_context(AsyncSqliteSaver.from_conn_string(store.path))
            await saver.setup()
            for key, sql in durability_queries(store).items():
                settings[key] = (await saver.conn.execute_fetchall(sql))[0][0]
        else:
            saver = InMemorySaver()

        call = partial(invoke, durability="sync" if settings else None)
        # One saver holds one lock around all its queries; a saver for each run avoids that.
        savers = [type(saver)(saver.conn) for _ in range(CONCURRENCY)] if saver_per_run else [saver]
        graphs = itertools.cycle([build_graph(script, s, delta=delta) for s in savers])
        gated = build_graph(script, saver, gated=True, delta=delta)

        async def run() -> None:
            await call(next(graphs), {"messages": [HumanMessage(script.text())]}, uuid.uuid4().hex)

        async def suspend() -> Approve:
            thread = uuid.uuid4().hex
            await call(gated, {"messages": [HumanMessage(script.text())]}, thread)
            return partial(call, gated, Command(resume=True), thread)

        yield Contestant(run, suspend, settings)
