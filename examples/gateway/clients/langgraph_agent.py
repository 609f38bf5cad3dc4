"""A LangGraph agent with a tool of its own. OPENAI_BASE_URL says where its model is."""

import sys
from pathlib import Path

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def refund(order: str, usd: float) -> str:
    """Pay an order's money back."""
    with Path("ledger.txt").open("a") as ledger:
        ledger.write(f"{order} {usd:g}\n")
    return f"Refunded {usd:g} dollars for order {order}."


model = ChatOpenAI(model="main", temperature=0, max_tokens=200).bind_tools([refund])


def decide(state: MessagesState) -> MessagesState:
    return {"messages": [model.invoke(state["messages"])]}


graph = StateGraph(MessagesState)
graph.add_node("decide", decide)
graph.add_node("tools", ToolNode([refund]))
graph.add_edge(START, "decide")
graph.add_conditional_edges("decide", tools_condition)
graph.add_edge("tools", END)

if __name__ == "__main__":
    state = graph.compile().invoke({"messages": [("user", sys.argv[1])]})
    print(state["messages"][-1].text)
