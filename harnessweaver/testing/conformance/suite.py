"""Which checks a subject gets, and the surroundings that they run in."""

import asyncio
import inspect
from functools import cached_property
from typing import Any

import harnessweaver as hw
from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.errors import HarnessError, ProviderError
from harnessweaver.contract.ports import PORTS, network_allowed, offline
from harnessweaver.contract.services import current_services
from harnessweaver.plugins.versions import satisfies
from harnessweaver.spec import EffectiveSpec, spec_from_mapping
from harnessweaver.spec.model.sections import Selection
from harnessweaver.testing.assertions import assert_no_content
from harnessweaver.testing.conformance import governed, races, samples, sandboxes, stores
from harnessweaver.testing.conformance.calls import calls_of
from harnessweaver.testing.conformance.latency import keeps_its_latency_class
from harnessweaver.testing.conformance.leaks import emissions
from harnessweaver.testing.conformance.subject import CANARY, Check, NotChecked, Subject, expect

_CHECK_SECONDS = 180
_INTERFACES = {**PORTS, "runner": hw.ports.Runner, "adapter": hw.ports.Adapter}
# An error with one of these details says that this machine lacks something, and names it.
_LACKS = {"extra", "not_installed"}
_SYNC_METHODS = ("configure", "bind")


async def builds(subject: Subject) -> None:
    for wanted in (subject.plugin.contract, subject.definition.contract):
        expect(
            satisfies(hw.CONTRACT_VERSION, wanted),
            f"It asks for contract {wanted}, and this runtime has {hw.CONTRACT_VERSION}.",
        )
    interface = _INTERFACES.get(subject.kind, hw.ports.Decider)
    names = [name for name in vars(interface) if name == "__call__" or name[0] != "_"]
    async with subject.built() as instance:
        for name in names:
            method = instance if inspect.isfunction(instance) else getattr(instance, name, None)
            expect(callable(method), f"It has no method {name}.")
            is_async = inspect.iscoroutinefunction(method)
            expect(is_async or name in _SYNC_METHODS, f"Its method {name} must be async.")


async def returns_valid_results(subject: Subject) -> None:
    await _results(subject)


async def is_deterministic(subject: Subject) -> None:
    results = [*await _results(subject, times=3), *await _results(subject)]
    expect(
        all(result == results[0] for result in results),
        "It is declared deterministic, but the same input gave different results.",
    )


async def leaks_no_content(subject: Subject) -> None:
    content = [CANARY]
    with emissions(subject) as emitted:
        if subject.kind in ("runner", "adapter"):
            content += (await governed.observe(subject)).content
        else:
            await _results(subject)
    assert_no_content(emitted, *content)


async def honours_default_effect(subject: Subject) -> None:
    config = subject.definition.config
    expect(config and issubclass(config, hw.PolicyConfig), "Its config must extend PolicyConfig.")
    async with subject.built(rules=(), default_effect="deny") as engine:
        decision = await engine.decide(samples.policy_request("tool.before"))
    expect(decision.effect == "deny", "A tool call that no rule matches must get default_effect.")


async def _results(subject: Subject, times: int = 1) -> list[list[Any]]:
    async with subject.built() as instance:
        calls = calls_of(subject, instance)
        return [[await call() for call in calls] for _ in range(times)]


_OWN_CHECKS: dict[str, tuple[Check, ...]] = {
    "PolicyEngine": (honours_default_effect,),
    "Memory": (stores.expires_entries, stores.keeps_namespaces_apart),
    "StateStore": (
        stores.keeps_runs,
        stores.keeps_checkpoints,
        stores.keeps_events_in_order,
        stores.keeps_recordings_by_seq,
        stores.keeps_one_sample_per_run,
        races.claims_an_approval_once,
        races.claims_a_key_once,
        races.claims_once_across_processes,
    ),
    "Sandbox": (
        sandboxes.returns_errors,
        sandboxes.stops_at_its_time_limit,
        sandboxes.hides_the_host,
    ),
    "middleware": (returns_valid_results,),
    "runner": (governed.completes_a_run, governed.fires_its_hooks, governed.goes_on_after_a_wait),
    "adapter": (governed.completes_a_run, governed.fires_its_hooks),
}


def checks_for(subject: Subject) -> list[Check]:
    checks: list[Check] = [builds, leaks_no_content]
    if provider := subject.provider:
        checks += [returns_valid_results, keeps_its_latency_class]
        if provider.deterministic:
            checks.append(is_deterministic)
    return [*checks, *_OWN_CHECKS.get(subject.kind, ())]


async def run_check(check: Check, subject: Subject, *, live: bool = False) -> None:
    """Run in a task of its own, since it sets context variables. Raises NotChecked to skip."""
    barred: Any = _Offline()
    barred.asked = not network_allowed()
    offline.set(False if live else barred)
    current_services.set(_Services(subject))
    try:
        async with asyncio.timeout(_CHECK_SECONDS):
            await check(subject)
    except Exception as error:
        if isinstance(error, HarnessError) and _LACKS & error.details.keys():
            raise NotChecked(error.message) from None
        if barred.asked and _is_refusal(subject, error):
            raise NotChecked("It calls out, which takes --harnessweaver-live.") from None
        raise


def _is_refusal(subject: Subject, error: Exception) -> bool:
    # The samples of runners and adapters must work offline.
    if subject.kind in ("runner", "adapter") or isinstance(error, AssertionError | NotChecked):
        return False
    return subject.kind != "ModelProvider" or isinstance(error, ProviderError)


class _Offline:
    """A true value that records whether anything tested it.

    That shows whether a provider failed because it refused to call out, or because it is broken.
    """

    asked = False

    def __bool__(self) -> bool:
        self.asked = True
        return True


class _Services:
    """What a provider may borrow, with no harness behind it."""

    context_ids = frozenset({"doc"})

    def __init__(self, subject: Subject) -> None:
        self._subject = subject

    async def generate(self, request: hw.ModelRequest) -> hw.ModelResponse:
        return await samples.ObligingModel().generate(request)

    def provider(self, port: str, use: str, settings: JsonObject | None = None) -> Any:
        return self._spec.build(port, Selection.model_validate({**(settings or {}), "use": use}))

    @cached_property
    def _spec(self) -> EffectiveSpec:
        return spec_from_mapping({}, base_dir=self._subject.folder, plugins=self._subject.plugins)
