from typing import Any

from harnessweaver import Session

MOST_WORDS = 80


async def summarise(s: Session, inputs: dict[str, Any]) -> Any:
    return await s.generate(prompt="summary@1", ticket=inputs["input"])


async def read_mood(s: Session, inputs: dict[str, Any]) -> Any:
    return await s.generate(prompt="mood@1", ticket=inputs["input"])


async def draft(s: Session, inputs: dict[str, Any]) -> Any:
    return await s.generate(
        prompt="draft@1",
        summary=inputs["summary"],
        mood=inputs["mood"],
        feedback=inputs.get("feedback", ""),
    )


async def review(s: Session, reply: str) -> bool | str:
    """True accepts the draft. A text sends it back, as `inputs["feedback"]`."""
    return len(reply.split()) <= MOST_WORDS or f"Use at most {MOST_WORDS} words."
