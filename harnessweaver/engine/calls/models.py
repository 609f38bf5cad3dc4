"""A governed model call: hooks, budget, bounded retries, and one journal entry."""

import random
import time
from collections.abc import Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.enums import HookPoint
from harnessweaver.contract.errors import HarnessError, ProviderError, RunInterrupted
from harnessweaver.contract.hooks import ModelRequestEvent, ModelResponseEvent, Retry
from harnessweaver.contract.models import (
    MAX_CALL_TOKENS,
    MAX_CALL_USD,
    Message,
    ModelRequest,
    ModelResponse,
    StreamChunk,
)
from harnessweaver.contract.ports import ModelProvider
from harnessweaver.contract.tools import ToolCall
from harnessweaver.engine.calls.charges import Received
from harnessweaver.engine.calls.endings import check_ending
from harnessweaver.engine.calls.spend import paid_for
from harnessweaver.engine.calls.streaming import StreamGate
from harnessweaver.engine.run.run import Run
from harnessweaver.engine.run.step import Scope, Step
from harnessweaver.engine.state import recording
from harnessweaver.engine.state.faults import fault_point
from harnessweaver.engine.state.halts import describe
from harnessweaver.engine.state.matching import Call
from harnessweaver.engine.state.records import CallRecord
from harnessweaver.engine.waits.backstop import is_answer
from harnessweaver.support.jsonsafe import as_text, clean_text, digest_of, to_json

_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 60.0


async def generate(
    scope: Scope,
    request: ModelRequest,
    provider: ModelProvider | None = None,
    *,
    settings: JsonObject | None = None,
) -> ModelResponse:
    """`settings` are what a handler passed besides, which makes the call a different one."""
    run = scope.run
    step = Step(scope, _call_of(scope, request, settings or {}))
    fresh = None

    async def ask(step: Step) -> None:
        nonlocal fresh
        fresh = await _ask(step, request, provider)

    journaled = await step.complete(ask)
    response = fresh or ModelResponse.model_validate(journaled)
    if fresh is None and request.stream and run.plan.buffers_streams:
        run.state.output.is_buffered = True
    if response.tool_calls:
        offered = {tool.name for tool in request.tools}
        unoffered = (call for call in response.tool_calls if call.name not in offered)
        run.calls.unoffered.update((call.id, call.name) for call in unoffered)
        run.calls.turns.update({(call.id, call.name): step.place for call in response.tool_calls})
    elif provider is None and not request.tools:
        run.state.output.sources[response.text] = (request, response)
    return response


def _call_of(scope: Scope, request: ModelRequest, settings: JsonObject) -> Call:
    """What the spec supplies is left out of the digest: the task's model, tools and output type.

    Changing those while a run waits doesn't make its earlier answers wrong.
    """
    conversation, schema = scope.conversations.digest(request.messages), request.output_schema
    is_own_schema = schema == scope.run.plan.definition.output_schema
    passed = {"alias": request.alias, "model": request.model, **settings}
    passed["output"] = None if is_own_schema else schema
    if named := {name: value for name, value in passed.items() if value is not None}:
        return Call("model", digest_of([conversation, to_json(named)]), conversation)
    return Call("model", conversation)


async def _ask(step: Step, request: ModelRequest, provider: ModelProvider | None) -> ModelResponse:
    run = step.run
    await run.admit()
    heard: list[ModelResponse] = []
    model = answerer(run, step.record, provider)
    try:
        response = await _with_hooks(step, resolved(run, request), model, heard)
    except RunInterrupted:
        recording.keep_answers(run.state, step.record, heard)
        raise
    if heard[0] is not response:
        recording.keep_answers(run.state, step.record, heard)
    step.finish(response.model_dump(exclude_defaults=True))
    if not step.is_nested and any(map(is_answer, run.calls.matching.untaken())):
        # The backstop must know that this model never saw an older answer, nor what it led to.
        step.add_part("afresh", "afresh")
    return response


def answerer(
    run: Run, record: CallRecord | None, given: ModelProvider | None = None
) -> ModelProvider:
    rehearsal = run.state.rehearsal
    return (rehearsal and rehearsal.model(run.state, record)) or given or run.plan.model


def resolved(run: Run, request: ModelRequest) -> ModelRequest:
    """Fill in the model's real name. A name that isn't an alias is used as it is."""
    models = run.plan.spec.models
    name = request.model or request.alias or run.plan.task.model or models.default
    if name is None or (name == request.model and name not in models.aliases):
        return request
    alias = name if name in models.aliases else request.alias
    return request.model_copy(update={"alias": alias, "model": models.aliases.get(name, name)})


async def _with_hooks(
    step: Step, request: ModelRequest, provider: ModelProvider, heard: list[ModelResponse]
) -> ModelResponse:
    run, sent = step.run, request
    traced = run.timeline.hook(HookPoint.MODEL_BEFORE, {"place": step.place, "model": sent.model})
    if run.plan.chains[HookPoint.MODEL_BEFORE]:
        event = await run.controls.through(HookPoint.MODEL_BEFORE, ModelRequestEvent(request=sent))
        sent = resolved(run, event.request)
    if run.plan.captures:
        run.timeline.add_content(traced, await run.controls.captured(_newest(sent.messages)))
    await run.writer.flush()
    started = time.perf_counter()
    response = await send(run, sent, provider, step)
    heard.append(response)
    traced = run.timeline.hook(HookPoint.MODEL_AFTER, _summary(step, sent, response, started))
    if run.plan.chains[HookPoint.MODEL_AFTER]:
        answered = ModelResponseEvent(request=sent, response=response)
        fired = await run.controls.fire(HookPoint.MODEL_AFTER, answered)
        if fired.event is not answered:
            response = _in_step(_plain(fired.event.response), response)
        if isinstance(fired.outcome, Retry):
            if len(heard) > 1:
                raise run.controls.blocked(
                    fired.source or "", "validation_failed", fired.outcome.reason
                )
            run.timeline.note("repair", {"place": step.place}, reason=fired.outcome.reason)
            messages = (*request.messages, *response.repair_turn(fired.outcome.reason))
            again = request.model_copy(update={"messages": messages})
            return await _with_hooks(step, again, provider, heard)
        run.controls.halt_on(fired)
    if run.plan.captures:
        run.timeline.add_content(
            traced, await run.controls.captured(response.as_message().content or None)
        )
    run.controls.check_not_overspent()
    run.state.check_deadline()
    check_ending(run, sent, response)
    return response


def _in_step(changed: ModelResponse, before: ModelResponse) -> ModelResponse:
    """`text` and `output` are one answer, so a change to either must hold for both."""
    new_text, new_output = changed.text != before.text, changed.output != before.output
    if new_text and not new_output:
        return changed.model_copy(update={"output": None})
    if new_output and not new_text and changed.output is not None:
        return changed.model_copy(update={"text": as_text(changed.output)})
    return changed


def _newest(messages: Sequence[Message]) -> list[dict[str, str]]:
    """What the model hasn't been shown yet, so that captured content holds each message once."""
    start = len(messages)
    while start and messages[start - 1].role != "assistant":
        start -= 1
    return [{"role": message.role, "content": message.content} for message in messages[start:]]


def _summary(step: Step, sent: ModelRequest, response: ModelResponse, started: float) -> Any:
    known = step.run.plan.tools
    return {
        "place": step.place,
        "model": response.model or sent.model,
        "duration_ms": round((time.perf_counter() - started) * 1000, 1),
        "input_tokens": response.usage.input_tokens,
        "output_tokens": response.usage.output_tokens,
        "cost_usd": response.cost_usd,
        "estimated": response.usage_estimated,
        "finish_reason": response.finish_reason,
        "tools": [call.name for call in response.tool_calls if call.name in known] or None,
    }


async def send(
    run: Run, request: ModelRequest, provider: ModelProvider, step: Step | None = None
) -> ModelResponse:
    """The one layer that retries. It fires no model hook."""
    if not run.plan.spec.models.allows(request.alias, request.model):
        named = " as ".join(filter(None, dict.fromkeys((request.model, request.alias))))
        reason = f"The model {named} is not among models.allowed_aliases."
        raise run.controls.blocked("models.allowed_aliases", "model_not_allowed", reason)
    attempt, place = 0, step.place if step else None
    # A guard or a provider may ask from inside a call that is under way, and can't wait for that.
    may_wait = step is not None and not step.is_nested
    send_once = partial(_send_once, run, provider=provider)
    while True:
        try:
            return await paid_for(run, request, send_once, place=place, may_wait=may_wait)
        except ProviderError as error:
            attempt += 1
            wait = _wait_before_retry(run, error, attempt)
            if wait is None:
                raise
            details = {"place": place, "attempt": attempt, "wait_ms": round(wait * 1000)}
            run.timeline.note("model_retry", details, reason=error.message)
        if step is not None:
            await run.writer.flush()
        await run.host.pause(wait)
        await run.admit()


def _wait_before_retry(run: Run, error: ProviderError, attempt: int) -> float | None:
    shown = error.details.get("published")
    if not error.retryable or shown or attempt > run.plan.spec.models.max_retries:
        return None
    wait = error.details.get("retry_after")
    if not isinstance(wait, int | float) or not wait >= 0:
        wait = _FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1) * random.uniform(0.75, 1)
    left = run.env.remaining()
    too_long = wait > _LONGEST_WAIT_SECONDS or (left is not None and wait >= left.total_seconds())
    return None if too_long else wait


async def _send_once(
    run: Run, request: ModelRequest, received: Received, provider: ModelProvider
) -> ModelResponse:
    fault_point("model.before")
    name = str(getattr(provider, "name", None) or run.plan.spec.models.provider or "unknown")
    with run.host.telemetry.model(name, request) as span:
        try:
            if request.stream:
                response = await _stream(run, request, provider, received)
            else:
                response = received.response = _plain(await provider.generate(request, run.env))
        except HarnessError:
            raise
        except Exception as error:
            raise ProviderError(f"The model provider raised {describe(error)}.") from None
        span.finish(response, content=await run.controls.captured(response.text))
    fault_point("model.after")
    return response


async def _stream(
    run: Run, request: ModelRequest, provider: Any, received: Received
) -> ModelResponse:
    gate = StreamGate(run, request, received.pieces)
    answer = None
    try:
        if hasattr(provider, "stream"):
            async with aclosing(_each(provider.stream(request, run.env))) as pieces:
                async for piece in pieces:
                    if isinstance(piece, StreamChunk):
                        await gate.feed(piece.delta)
                    else:
                        answer = piece
        else:
            answer = await provider.generate(request, run.env)
        response = received.response = _plain(answer)
        text = await gate.finish(response.text)
    except ProviderError as error:
        if gate.has_received:
            # Readers can't be made to forget text, so an answer that they saw isn't asked again.
            error.details |= {"partial": True, "published": gate.has_published}
        raise
    finally:
        gate.close()
    if text == response.text:
        return response
    return response.model_copy(update={"text": text, "output": None})


async def _each(stream: Any) -> Any:
    """Gives any async iterator an `aclose`, which also closes the provider's connection."""
    try:
        async for piece in stream:
            yield piece
    finally:
        if hasattr(stream, "aclose"):
            await stream.aclose()


def _plain(answer: object) -> ModelResponse:
    """The response as it will read back from the journal, each call with an id of its own."""
    if not isinstance(answer, ModelResponse):
        kind = type(answer).__name__
        raise ProviderError(f"The model provider gave a {kind} where a ModelResponse was due.")
    most_tokens = max(answer.usage.input_tokens, answer.usage.output_tokens)
    if most_tokens > MAX_CALL_TOKENS or (answer.cost_usd or 0) > MAX_CALL_USD:
        raise ProviderError(
            f"The model provider reported an impossible usage: over {MAX_CALL_TOKENS:,} tokens or "
            f"${MAX_CALL_USD:,} for one call."
        )
    calls: dict[str, ToolCall] = {}
    for call in answer.tool_calls:
        call_id = clean_text(call.id)
        while not call_id or call_id in calls:
            call_id = f"{call_id or 'call'}_{len(calls)}"
        changes = {
            "id": call_id,
            "name": clean_text(call.name),
            "arguments": to_json(call.arguments),
        }
        calls[call_id] = call.model_copy(update=changes)
    free = ("model", "text", "output", "finish_reason", "truncated_by", "extensions")
    fields = {name: to_json(value) for name in free if (value := getattr(answer, name))}
    return answer.model_copy(update={**fields, "tool_calls": tuple(calls.values())})
