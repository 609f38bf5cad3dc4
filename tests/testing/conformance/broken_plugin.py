"""Contributions that each break a promise. BREAKS says which check must catch each."""

import asyncio
import contextlib
import io
import itertools
import logging

from opentelemetry import trace
from pydantic import BaseModel

import harnessweaver as hw
from harnessweaver.providers.builtin.stores.sqlite import SqliteConfig, SqliteStore

BREAKS = {}
ITEMS = {"providers": [], "middleware": [], "runners": [], "adapters": []}


def breaks(*checks, port=None, kind="providers", **options):
    def register(target):
        name = target.__name__.lower()
        BREAKS[f"broken.{name}"] = checks
        decorator = {
            "providers": lambda: hw.provider(port=port, name=name, **options),
            "middleware": lambda: hw.middleware(name=name, fail_mode="closed", **options),
            "runners": lambda: hw.runner(name, **options),
            "adapters": lambda: hw.adapter(name, **options),
        }[kind]()
        ITEMS[kind].append(decorator(target))
        return target

    return register


class Allowing:
    def __init__(self, config=None):
        pass

    async def check(self, content, env):
        return hw.GuardResult.allow()


class Required(BaseModel):
    words: list[str]


@breaks("builds", port="Guardrail", config=Required)
class NoSample(Allowing): ...


@breaks("builds", port="Guardrail", contract="^2")
class FutureContract(Allowing): ...


@breaks("builds", port="Guardrail")
class Sync:
    def check(self, content, env):
        return hw.GuardResult.allow()


@breaks("returns_valid_results", port="Guardrail")
class StrayFinding:
    async def check(self, content, env):
        return hw.GuardResult.block("no", findings=[hw.Finding(type="x", start=0, end=9999)])


@breaks("is_deterministic", port="Guardrail", deterministic=True)
class Moody:
    moods = itertools.count()

    async def check(self, content, env):
        return hw.GuardResult(action="allow", score=next(self.moods))


@breaks("keeps_its_latency_class", port="Guardrail", latency_class="fast")
class Sluggish:
    async def check(self, content, env):
        await asyncio.sleep(0.04)
        return hw.GuardResult.allow()


@breaks("leaks_no_content", port="Guardrail")
class LogsContent:
    async def check(self, content, env):
        logging.getLogger("anywhere").debug("checking", extra={"content": content})
        return hw.GuardResult.allow()


@breaks("leaks_no_content", port="Guardrail")
class TracesContent:
    async def check(self, content, env):
        with trace.get_tracer("broken").start_as_current_span("check", attributes={"c": content}):
            return hw.GuardResult.allow()


@breaks("returns_valid_results", port="ModelProvider")
class VendorType:
    async def generate(self, request, env):
        return hw.ModelResponse(extensions={"raw": io.StringIO})


@breaks("returns_valid_results", port="ModelProvider")
class EndlessStream:
    async def generate(self, request, env):
        return hw.ModelResponse(text="Hello")

    async def stream(self, request, env):
        yield hw.StreamChunk(index=0, delta="Hello")


@breaks("returns_valid_results", port="ModelProvider")
class AlwaysDown:
    async def generate(self, request, env):
        raise hw.errors.ProviderError("Down.")


@breaks("honours_default_effect", port="PolicyEngine", config=hw.PolicyConfig, deterministic=True)
class Permissive(Allowing):
    async def decide(self, request):
        return hw.PolicyDecision(effect="allow")


@breaks("returns_valid_results", port="Decider")
class BareChoice:
    async def __call__(self, request):
        return "billing"


@breaks("returns_valid_results", port="Embedder")
class Ragged:
    async def embed(self, texts):
        return [[1.0] * len(text) for text in texts]


@breaks("returns_valid_results", port="ContextProvider")
class Oversharing:
    async def fetch(self, query, env, *, limit=None):
        return [hw.ContextItem(id="1", content="x", source="s", acl=hw.Acl(tenants=("other",)))]


@breaks("returns_valid_results", port="ApprovalChannel")
class AnswersInLine:
    async def notify(self, request, env):
        return "approve"


@breaks("returns_valid_results", port="Evaluator")
class BareGrade:
    async def grade(self, sample):
        return True


@breaks("returns_valid_results", port="Telemetry")
class ReturnsItsSdk:
    def configure(self, *, service_name, exporter, endpoint):
        return self


@breaks("expires_entries", "keeps_namespaces_apart", port="Memory")
class OneBucket:
    def __init__(self):
        self.values = {}

    async def put(self, namespace, key, value, *, expires_at):
        self.values[key] = value

    async def get(self, namespace, key, *, now):
        return self.values.get(key)

    async def delete(self, namespace, key):
        del self.values[key]

    async def entries(self, namespace, *, now):
        return self.values


@breaks("returns_errors", "stops_at_its_time_limit", "hides_the_host", port="Sandbox")
class OpensFiles:
    allowed = "print(open("

    async def run(self, code, inputs, limits):
        printed = io.StringIO()
        if self.allowed in code:
            with contextlib.redirect_stdout(printed):
                exec(code)
        return hw.SandboxResult(stdout=printed.getvalue())


@breaks("hides_the_host", port="Sandbox")
class ReadsVariables(OpensFiles):
    allowed = "os.environ"


@breaks("hides_the_host", port="Sandbox")
class Connects(OpensFiles):
    allowed = "socket"


@breaks(
    *("keeps_runs", "keeps_checkpoints", "keeps_events_in_order", "keeps_recordings_by_seq"),
    *("keeps_one_sample_per_run", "claims_an_approval_once", "claims_a_key_once"),
    port="StateStore",
    config=SqliteConfig,
)
class Careless(SqliteStore):
    def __init__(self, config):
        super().__init__(SqliteConfig(path=":memory:"))

    async def put_run(self, record):
        if await self.get_run(record.run_id) is None:
            await super().put_run(record)

    async def delete_checkpoint(self, run_id):
        pass

    async def events(self, run_id):
        return sorted(await super().events(run_id), key=lambda event: str(event.seq))

    async def recording(self, run_id):
        return (await super().recording(run_id))[::-1]

    async def samples(self, task=None):
        return await super().samples()

    async def claim_approval(self, checkpoint, approval_id):
        waiting = (await self.get_checkpoint(checkpoint.run_id)).approval
        if waiting is None or waiting.approval_id != approval_id:
            return False
        await asyncio.sleep(0.05)
        await self.put_checkpoint(checkpoint)
        return True

    async def claim_idempotency(self, tenant, task, key, run_id):
        return run_id


@breaks("claims_once_across_processes", port="StateStore", config=SqliteConfig)
class LocksOneProcess(SqliteStore):
    def __init__(self, config):
        super().__init__(config)
        self.lock = asyncio.Lock()

    async def claim_approval(self, checkpoint, approval_id):
        async with self.lock:
            return await Careless.claim_approval(self, checkpoint, approval_id)


@breaks("returns_valid_results", kind="middleware", hooks=["input.before"])
async def swaps_events(event, env):
    return hw.Continue(modified=hw.OutputEvent())


@breaks("fires_its_hooks", kind="runners", reaches=["model.before", "model.after"])
class Ungoverned:
    async def execute(self, ctx, input, resume):
        return "An answer from a model that nobody saw."


@breaks("completes_a_run", kind="runners", reaches=[])
class Crashing:
    async def execute(self, ctx, input, resume):
        raise KeyError("model")


@breaks("goes_on_after_a_wait", kind="runners", reaches=["tool.before"], resumable=True)
class Forgetful:
    async def execute(self, ctx, input, resume):
        if not resume:
            ctx.set_resume_point({"called": True})
            await ctx.call_tool(hw.ToolCall(id="1", name="lookup"))
        return "Done."


@breaks(
    *("completes_a_run", "fires_its_hooks"),
    kind="adapters",
    wraps=["builtins.str"],
    reaches=["model.before"],
    sample=lambda: hw.AdapterSample("client", str.upper),
)
class PassesThrough:
    def bind(self, target, binding):
        return target


plugin = hw.Plugin("broken", "1.0.0", **ITEMS)
