from typing import Any

from pydantic import BaseModel, Field

from harnessweaver import Message, Session
from harnessweaver.errors import RunEscalated


class Question(BaseModel):
    question: str = Field(
        description='For example: "What are the refund limits?" '
        "Support and finance may read different documents.",
        min_length=1,
        max_length=2000,
    )


async def answer(s: Session, asked: Question) -> Any:
    route = await s.decide("triage", text=asked.question)
    if route.choice == "greeting":
        return "Hello! Ask me about refunds, returns or shipping."
    if route.choice == "complaint":
        raise RunEscalated("A complaint needs a person.", code="complaint", to="support")
    passages = await s.context("handbook").fetch(asked.question)
    if not passages:
        return "The documents that you may read say nothing about that."
    sources = "\n".join(f"[{each.id}] {' '.join(each.content.split())}" for each in passages)
    instructions = Message.system(s.prompt("answer@1", sources=sources))
    return await s.generate(messages=[instructions, Message.user(asked.question)])
