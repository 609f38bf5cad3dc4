from typing import Any

from harnessweaver import Message, Session

MESSAGES_KEPT = 20


async def answer(s: Session, text: str) -> Any:
    history = [*(await s.memory.get("history") or []), {"role": "user", "content": text}]
    reply = await s.generate(messages=[Message.system(s.prompt("chat@1")), *history], stream=True)
    # Checked before it is remembered, so that a blocked answer never enters the history.
    reply = await s.validate("output", reply)
    history.append({"role": "assistant", "content": reply})
    await s.memory.put("history", history[-MESSAGES_KEPT:])
    return reply
