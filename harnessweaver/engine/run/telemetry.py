"""Spans and metrics by the OpenTelemetry GenAI conventions, through the API alone.

An error is recorded by its type only: an exception's message may quote a prompt.
"""

import json
import time
from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from opentelemetry import context, metrics, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from harnessweaver.contract.base import Json
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import RunInterrupted
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.contract.runs import RunResult
from harnessweaver.contract.tools import ToolCall, ToolInfo
from harnessweaver.engine.run.logs import log_outcome

if TYPE_CHECKING:
    from harnessweaver.spec.model.sections import Observability

_SCOPE = "harnessweaver"
_PROPAGATOR = TraceContextTextMapPropagator()
_SECONDS = [0.01 * 2**power for power in range(14)]
_NOWHERE = (trace.NoOpTracerProvider(), metrics.NoOpMeterProvider())
_TOKENS = [4**power for power in range(14)]
_OTHER = "_OTHER"
_MOST_UNLISTED_MODELS = 50
_LONGEST_MODEL = 200
# Where the conventions' name for a provider isn't our plugin's namespace.
_PROVIDERS = {
    "anthropic.bedrock": "aws.bedrock",
    "anthropic.vertex": "gcp.vertex_ai",
    "openai.azure": "azure.ai.openai",
}
_OUTCOMES = [each for each in RunStatus if each.is_terminal or each == RunStatus.AWAITING_APPROVAL]

_Attributes = dict[str, Any]


class _Instruments:
    def __init__(self, tracers: trace.TracerProvider, meters: metrics.MeterProvider) -> None:
        silent = isinstance(tracers, trace.ProxyTracerProvider | trace.NoOpTracerProvider)
        self.tracer = None if silent else tracers.get_tracer(_SCOPE)
        no_meters = (
            isinstance(meters, metrics.NoOpMeterProvider) or "Proxy" in type(meters).__name__
        )
        self.is_idle = silent and no_meters
        meter = meters.get_meter(_SCOPE)
        self.duration = meter.create_histogram(
            "gen_ai.client.operation.duration",
            "s",
            "GenAI operation duration.",
            explicit_bucket_boundaries_advisory=_SECONDS,
        )
        self.tokens = meter.create_histogram(
            "gen_ai.client.token.usage",
            "{token}",
            "Number of input and output tokens used.",
            explicit_bucket_boundaries_advisory=_TOKENS,
        )
        self.runs = meter.create_counter("harnessweaver.runs", "{run}", "Runs that ended or wait.")
        self.cost = meter.create_counter("harnessweaver.cost", "USD", "Known cost of ended runs.")
        self.spend = meter.create_counter(
            "harnessweaver.model.spend.usd", "{USD}", "Known cost of model calls, as they are made."
        )
        self.takeovers = meter.create_counter(
            "harnessweaver.lease.takeovers", "{run}", "Runs taken over from a silent process."
        )


_instruments_of = cache(_Instruments)


class _ModelNames:
    """Bounds a label: a gateway's client may ask for any model, and a server answer with any."""

    def __init__(self, listed: Iterable[str | None]) -> None:
        self._known = {None, *listed}
        self._most = len(self._known) + _MOST_UNLISTED_MODELS

    def label(self, name: str | None) -> str | None:
        if len(self._known) < self._most and len(name or "") <= _LONGEST_MODEL:
            self._known.add(name)
        return name if name in self._known else _OTHER


class _Operation:
    """One span, and one point of the duration metric. `labels` go on both."""

    captures = False

    def __init__(
        self,
        instruments: _Instruments,
        subject: str | None,
        labels: _Attributes,
        *,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
        parent: str | None = None,
    ) -> None:
        self._instruments = instruments
        self._labels = _present(labels)
        self._span: trace.Span | None = None
        if instruments.tracer is not None:
            self._span = instruments.tracer.start_span(
                f"{labels['gen_ai.operation.name']} {subject or ''}".rstrip(),
                context=_PROPAGATOR.extract({"traceparent": parent}) if parent else None,
                kind=kind,
                attributes=self._labels,
            )

    def __enter__(self) -> Self:
        self._started = time.perf_counter()
        if self._span is not None:
            self._token = context.attach(trace.set_span_in_context(self._span))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        # A control that halts the run, or a cancellation, is not a failure of the operation.
        if isinstance(error, Exception) and not isinstance(error, RunInterrupted):
            self._fail(type(error).__name__)
        self._instruments.duration.record(time.perf_counter() - self._started, self._labels)
        if self._span is not None:
            context.detach(self._token)
            self._span.end()

    def describe(self, attributes: _Attributes) -> None:
        """Add what belongs on the span but has too many values for a metric."""
        if self._span is not None:
            self._span.set_attributes(_present(attributes))

    def _capture(self, content: Json) -> None:
        if self._span is not None and self.captures and content is not None:
            self._span.set_attribute("harnessweaver.content", json.dumps(content))

    def _fail(self, error_type: str) -> None:
        self._labels = {**self._labels, "error.type": error_type}
        if self._span is not None:
            self._span.set_attribute("error.type", error_type)
            self._span.set_status(trace.StatusCode.ERROR)


class RunSpan(_Operation):
    """A run, from where it starts or resumes to where it ends or waits."""

    # Saved with the run, so that whichever process resumes it continues the same trace.
    traceparent: str | None = None
    is_child = False

    @property
    def trace_id(self) -> str | None:
        return self.traceparent.split("-")[1] if self.traceparent else None

    def own_traceparent(self) -> str | None:
        carrier: dict[str, str] = {}
        if self._span is not None:
            _PROPAGATOR.inject(carrier, trace.set_span_in_context(self._span))
        return carrier.get("traceparent")

    def finish(self, result: RunResult) -> None:
        status = {"harnessweaver.run.status": result.status.value}
        # A result's cost covers the run's whole life and its children, so it is counted once.
        if result.status.is_terminal and result.cost_usd and not self.is_child:
            self._instruments.cost.add(result.cost_usd, self._labels)
        self.describe(
            {
                **status,
                "harnessweaver.run.cause": _cause_of(result),
                "harnessweaver.cost_usd": result.cost_usd,
            }
        )
        if result.status == RunStatus.FAILED:
            self._fail(result.error.type if result.error else _OTHER)


class ModelSpan(_Operation):
    names: _ModelNames

    def finish(self, response: ModelResponse, content: Json = None) -> None:
        if response.model:
            answered_by = self.names.label(response.model)
            self._labels = {**self._labels, "gen_ai.response.model": answered_by}
        usage, instruments = response.usage, self._instruments
        for kind, count in (("input", usage.input_tokens), ("output", usage.output_tokens)):
            instruments.tokens.record(count, {**self._labels, "gen_ai.token.type": kind})
        reason = response.finish_reason
        self.describe(
            {
                "gen_ai.response.model": response.model,
                "gen_ai.response.finish_reasons": [reason] if reason else None,
                "gen_ai.usage.input_tokens": usage.input_tokens,
                "gen_ai.usage.output_tokens": usage.output_tokens,
                "gen_ai.usage.cache_read.input_tokens": response.cache_read_tokens or None,
                "gen_ai.usage.cache_creation.input_tokens": response.cache_write_tokens or None,
                "harnessweaver.cost_usd": response.cost_usd,
            }
        )
        self._capture(content)


class ToolSpan(_Operation):
    def finish(self, content: Json = None) -> None:
        self._capture(content)


class _Unobserved:
    """Stands for a span while no SDK is set up."""

    traceparent = trace_id = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        pass

    def finish(self, *outcome: object, content: Json = None) -> None:
        pass


class Telemetry:
    """Opens an app's spans. Each method's result is for a `with` statement."""

    def __init__(
        self,
        app: str,
        observability: "Observability",
        *,
        models: Iterable[str | None] = (),
        silent: bool = False,
    ) -> None:
        self._app = app
        self._models = _ModelNames(models)
        self._silent = silent
        self._capture_content = observability.capture_content
        self._instruments = _instruments(silent=silent)

    def start_counters(self, tasks: Iterable[str]) -> None:
        """At zero, since Prometheus sees no increase in a series' first sample."""
        instruments = _instruments(silent=self._silent)
        instruments.takeovers.add(0, {"harnessweaver.app": self._app})
        for task in tasks:
            for status in _OUTCOMES:
                instruments.runs.add(0, _outcome_labels(self._app, task, status))

    def outcome(self, env: Envelope, result: RunResult) -> None:
        if not self._silent:
            record_outcome(self._app, env, result)

    def taken_over(self) -> None:
        self._instruments.takeovers.add(1, {"harnessweaver.app": self._app})

    def spent(self, request: ModelRequest, usd: Decimal | None) -> None:
        if usd is not None and not self._instruments.is_idle:
            model = self._models.label(request.model)
            labels = {"harnessweaver.app": self._app, "gen_ai.request.model": model}
            self._instruments.spend.add(float(usd), _present(labels))

    def run(self, env: Envelope, traceparent: str | None = None) -> RunSpan | _Unobserved:
        self._instruments = _instruments(silent=self._silent)
        if self._instruments.is_idle and traceparent is None:
            return _Unobserved()
        labels = _run_labels(self._app, env.task)
        span = RunSpan(self._instruments, env.task, labels, parent=traceparent)
        span.traceparent = traceparent or span.own_traceparent()
        span.is_child = env.parent_run_id is not None
        span.describe(
            {
                "gen_ai.agent.version": env.task_version,
                "gen_ai.conversation.id": env.thread or env.run_id,
                "harnessweaver.run.id": env.run_id,
                "harnessweaver.run.parent_id": env.parent_run_id,
                "harnessweaver.tenant": env.tenant,
            }
        )
        return span

    def model(self, provider_name: str, request: ModelRequest) -> ModelSpan | _Unobserved:
        if self._instruments.is_idle:
            return _Unobserved()
        labels = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": _PROVIDERS.get(provider_name, provider_name.partition(".")[0]),
            "gen_ai.request.model": self._models.label(request.model),
            "harnessweaver.app": self._app,
        }
        span = ModelSpan(self._instruments, request.model, labels, kind=trace.SpanKind.CLIENT)
        span.captures, span.names = self._capture_content, self._models
        span.describe(
            {
                "gen_ai.request.model": request.model,
                "gen_ai.request.max_tokens": request.max_tokens,
                "gen_ai.request.temperature": request.temperature,
                "gen_ai.request.stream": request.stream or None,
                "gen_ai.output.type": "json" if request.output_schema else None,
            }
        )
        return span

    def tool(self, call: ToolCall, info: ToolInfo) -> ToolSpan | _Unobserved:
        if self._instruments.is_idle:
            return _Unobserved()
        labels = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": info.name,
            "harnessweaver.app": self._app,
        }
        span = ToolSpan(self._instruments, info.name, labels)
        span.captures = self._capture_content
        span.describe(
            {
                "gen_ai.tool.call.id": call.id,
                "gen_ai.tool.type": "function",
                "harnessweaver.tool.side_effect": info.side_effect.value,
                "harnessweaver.tool.risk": info.risk.value,
            }
        )
        return span


def record_outcome(app: str, env: Envelope, result: RunResult) -> None:
    """Count and log a run that has ended or begun to wait. One that was set aside has neither."""
    if result.status in _OUTCOMES:
        _instruments(silent=False).runs.add(1, _outcome_labels(app, env.task, result.status))
        log_outcome(app, env, result, _cause_of(result))


def _run_labels(app: str, task: str | None) -> _Attributes:
    return {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": _SCOPE,
        "gen_ai.agent.name": task,
        "harnessweaver.app": app,
    }


def _outcome_labels(app: str, task: str | None, status: RunStatus) -> _Attributes:
    return _present({**_run_labels(app, task), "harnessweaver.run.status": status.value})


def _cause_of(result: RunResult) -> str | None:
    return result.error.details.get("code", result.error.code) if result.error else None


def _instruments(*, silent: bool) -> _Instruments:
    if silent:
        return _instruments_of(*_NOWHERE)
    # Looked up for each run, because an application may set up its SDK after loading a harness.
    return _instruments_of(trace.get_tracer_provider(), metrics.get_meter_provider())


def _present(attributes: _Attributes) -> _Attributes:
    return {key: value for key, value in attributes.items() if value is not None}
