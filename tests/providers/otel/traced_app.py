"""Runs one refund through a wait and a restart, in a process of its own: the SDK is global."""

import asyncio
import sys

from tests.support.vendors import FINANCE, harness_of, refund_manifest


def refund(usd, note):
    return "canary result"


def lookup(usd):
    raise ValueError("canary exception")


def desk(database, endpoint):
    calls = [
        {"name": "lookup", "arguments": {"usd": 1}},
        {"name": "refund", "arguments": {"usd": 250, "note": "canary argument"}},
    ]
    rules = [{"role": "user", "reply": {"tool_calls": calls, "cost_usd": 0.25}}]
    answer = {
        "text": "canary answer",
        "usage": {"input_tokens": 30, "output_tokens": 4},
        "cost_usd": 0.5,
    }
    sections = {
        "models": {"provider": "scripted", "default": "m", "rules": rules, "replies": [answer]},
        "state": {"use": "sqlite", "path": database},
        "observability": {"configure_sdk": True, "exporter": "otlp", "endpoint": endpoint},
        "tasks": {"help": {"tools": ["refund", "lookup"]}},
    }
    manifests = [refund_manifest(), refund_manifest("lookup", side_effect="read")]
    return harness_of(sections, manifests=manifests, handlers={"refund": refund, "lookup": lookup})


async def main():
    async with desk(*sys.argv[1:]) as harness:
        waiting = await harness.run("help", "canary prompt")
    async with desk(*sys.argv[1:]) as harness:
        result = await harness.approve(
            waiting.run_id, waiting.approval.approval_id, approver=FINANCE
        )
    assert result.ok, result.error


if __name__ == "__main__":
    asyncio.run(main())
