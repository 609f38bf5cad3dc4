"""Runs untrusted Python in Monty, an interpreter with no access to its host."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

from harnessweaver import SandboxLimits, SandboxResult, provider
from harnessweaver.kit import require, to_json

_MAX_PROCESSES = 8
# How long past its limit a worker may take to stop by itself, before it is killed.
_GRACE_SECONDS = 2.0
_MAX_ERROR_CHARACTERS = 2_000


@provider(port="Sandbox", name="sandbox", latency_class="slow")
class MontySandbox:
    """Each run gets a process of its own, with nothing mounted and no host function."""

    def __init__(self) -> None:
        require("pydantic_monty", "monty")
        self._slots = asyncio.Semaphore(_MAX_PROCESSES)

    async def run(self, code: str, inputs: dict[str, Any], limits: SandboxLimits) -> SandboxResult:
        import pydantic_monty as monty

        seconds = limits.timeout.total_seconds()
        printed = monty.CollectString(max_bytes=limits.max_output_bytes)
        resources = monty.ResourceLimits(
            max_feed_duration_secs=seconds,
            max_total_sleep_secs=seconds,
            max_memory=limits.max_memory_mb * 1024 * 1024,
        )
        async with (
            self._slots,
            monty.AsyncMonty(
                min_processes=0, max_processes=1, request_timeout=seconds + _GRACE_SECONDS
            ) as pool,
            pool.checkout(limits=resources) as session,
        ):
            try:
                value = await session.feed_run(code, inputs=inputs, print_callback=printed)
            except (monty.MontyError, ValueError, TypeError) as error:
                return SandboxResult(stdout=printed.output, error=_described(error))
        room = limits.max_output_bytes - len(printed.output.encode())
        if _has_more_parts(value, room) or _json_bytes(value := to_json(value)) > room:
            problem = f"OutputError: the output is over {limits.max_output_bytes} bytes"
            return SandboxResult(stdout=printed.output, error=problem)
        return SandboxResult(value=value, stdout=printed.output)


def _described(error: Exception) -> str:
    import pydantic_monty as monty

    if isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
        return error.display("type-msg")[:_MAX_ERROR_CHARACTERS]
    if isinstance(error, monty.MontyCrashedError) and error.timed_out:
        return "TimeoutError: time limit exceeded"
    return f"{type(error).__name__}: {error}"[:_MAX_ERROR_CHARACTERS]


def _has_more_parts(value: object, limit: int) -> bool:
    """Whether the value would be too large once it is written out.

    A list that holds another list many times over is small in memory, but vast as JSON.
    """
    pending = [value]
    while pending and limit >= 0:
        item = pending.pop()
        if isinstance(item, str | bytes):
            limit -= len(item)
        elif isinstance(item, Mapping | list | tuple | set | frozenset):
            limit -= len(item)
            pending += [*item, *item.values()] if isinstance(item, Mapping) else item
    return limit < 0


def _json_bytes(value: object) -> int:
    return 0 if value is None else len(json.dumps(value, ensure_ascii=False).encode())
