"""For each port, ordinary calls that also check what comes back."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import BaseModel

import harnessweaver as hw
from harnessweaver.contract.hooks import EVENT_TYPES
from harnessweaver.testing.conformance import samples, stores
from harnessweaver.testing.conformance.samples import TEXT, TEXTS, envelope
from harnessweaver.testing.conformance.subject import Call, Subject, expect, expect_type


def calls_of(subject: Subject, instance: Any) -> list[Call]:
    if subject.kind == "middleware":
        events = samples.hook_events()
        hooks = subject.definition.hooks
        return [partial(_middleware, instance, events[EVENT_TYPES[hook]]) for hook in hooks]
    call, inputs = _PORTS[subject.kind]
    return [partial(call, instance, value) for value in inputs]


def _expect_contract_type(value: Any, kind: type[BaseModel], method: str) -> None:
    expect_type(value, kind, method)
    try:
        value.model_dump_json(warnings="error")
    except ValueError:
        raise AssertionError(f"What {method} returns must hold only JSON values.") from None


async def _model(model: Any, stream: bool) -> Any:
    request = samples.MODEL_REQUEST.model_copy(update={"model": "conformance"})
    if stream and hasattr(model, "stream"):
        request = request.model_copy(update={"stream": True})
        parts = [part async for part in model.stream(request, envelope())]
        expect(
            parts
            and isinstance(parts[-1], hw.ModelResponse)
            and all(isinstance(part, hw.StreamChunk) for part in parts[:-1]),
            "stream must yield StreamChunks, and then one ModelResponse.",
        )
        response = parts[-1]
    else:
        response = await model.generate(request, envelope())
    _expect_contract_type(response, hw.ModelResponse, "generate")
    return response.text, response.output


async def _guard(guard: Any, content: str) -> Any:
    result = await guard.check(content, envelope())
    _expect_contract_type(result, hw.GuardResult, "check")
    expect(result.action != "redact" or result.content is not None, "A redaction needs content.")
    for finding in result.findings:
        start = finding.start or 0
        end = start if finding.end is None else finding.end
        expect(0 <= start <= end <= len(content), "A finding must lie inside the content.")
    return result


async def _policy(engine: Any, hook: str) -> Any:
    decision = await engine.decide(samples.policy_request(hook))
    _expect_contract_type(decision, hw.PolicyDecision, "decide")
    return decision


async def _decider(decider: Any, text: str | None) -> Any:
    decision = await decider(samples.DECISION_REQUEST.model_copy(update={"text": text}))
    _expect_contract_type(decision, hw.Decision, "A decider")
    expect(decision.kind == "abstain" or decision.choice, "A decision needs a choice, or abstains.")
    return decision


async def _embedder(embedder: Any, texts: tuple[str, ...]) -> Any:
    vectors = await embedder.embed(list(texts))
    expect_type(vectors, list, "embed")
    expect(len(vectors) == len(texts), "embed must return one vector for each text.")
    expect(len(set(map(len, vectors))) == 1 and len(vectors[0]), "Vectors must have one length.")
    numbers = [number for vector in vectors for number in vector]
    expect(
        all(isinstance(number, float | int) and math.isfinite(number) for number in numbers),
        "Vectors must hold finite Python floats.",
    )
    return vectors


async def _context(source: Any, limit: int | None) -> Any:
    env = envelope()
    items = await source.fetch(TEXT, env, limit=limit)
    expect(isinstance(items, list | tuple), "fetch must return a list of ContextItem.")
    expect(limit is None or len(items) <= limit, "fetch must return at most `limit` items.")
    for item in items:
        _expect_contract_type(item, hw.ContextItem, "fetch")
        expect(
            item.acl is None or item.acl.allows(env.tenant, env.principal),
            "fetch must return only what the tenant and principal may see.",
        )
    return items


async def _channel(channel: Any, method: str) -> None:
    env = envelope()
    if method == "notify":
        answer = await channel.notify(samples.approval_request(env.run_id), env)
        expect(answer is None, "notify must return None: a channel never answers in line.")
    elif hasattr(channel, "run_ended"):
        result = hw.RunResult(run_id=env.run_id, status=hw.RunStatus.COMPLETED, output=TEXT)
        await channel.run_ended(result, env)


async def _evaluator(evaluator: Any, _: None) -> Any:
    """A grader may be made for one shape of output, so one grade is enough."""
    grades, failures = [], []
    for value in (TEXT, 42, {"answer": TEXT, "total": 42}):
        sample = hw.EvalSample(case="one", task="check", input=TEXT, expect=value, output=value)
        try:
            grades.append(await evaluator.grade(sample))
        except Exception as error:
            failures.append(error)
    if not grades:
        raise failures[0]
    for grade in grades:
        _expect_contract_type(grade, hw.Grade, "grade")
        expect(math.isfinite(grade.score), "A score must be a finite number.")
    return grades


async def _sandbox(sandbox: Any, code: str) -> Any:
    result = await sandbox.run(code, {"note": TEXT}, hw.SandboxLimits())
    _expect_contract_type(result, hw.SandboxResult, "run")
    return result


async def _telemetry(setup: Any, exporter: str) -> None:
    returned = setup.configure(service_name="conformance", exporter=exporter, endpoint=None)
    expect(returned is None, "configure must be sync, and return None.")


async def _middleware(handler: Any, event: hw.HookEvent) -> Any:
    outcome = await handler(event, envelope())
    expect(
        outcome is None or isinstance(outcome, hw.Outcome),
        f"Middleware must return an outcome or None, not {type(outcome).__name__}.",
    )
    modified = getattr(outcome, "modified", None)
    expect(
        modified is None or isinstance(modified, type(event)),
        f"A modified {type(event).__name__} must be of that type.",
    )
    return outcome


_PORTS: dict[str, tuple[Callable[..., Any], tuple[Any, ...]]] = {
    "ModelProvider": (_model, (False, True)),
    "Guardrail": (_guard, TEXTS),
    "PolicyEngine": (_policy, ("tool.before", "run.start")),
    "Decider": (_decider, TEXTS),
    "Embedder": (_embedder, (TEXTS, TEXTS[:1])),
    "ContextProvider": (_context, (None, 1)),
    "Memory": (stores.remember_and_forget, (TEXT,)),
    "ApprovalChannel": (_channel, ("notify", "run_ended")),
    "StateStore": (stores.save_a_run, (TEXT,)),
    "Evaluator": (_evaluator, (None,)),
    "Sandbox": (_sandbox, ("1 + 1", "note")),
    "Telemetry": (_telemetry, ("none",)),
}
