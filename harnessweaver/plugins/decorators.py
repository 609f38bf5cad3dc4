"""The five decorators. Each only labels its target; nothing is registered globally."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, TypeVar

from pydantic import BaseModel

from harnessweaver.contract.base import DEFAULT_CONTRACT, parse_duration
from harnessweaver.contract.enums import Band, HookPoint
from harnessweaver.contract.hooks import STAGE_HOOKS
from harnessweaver.contract.ports import PORTS
from harnessweaver.contract.running import AdapterSample
from harnessweaver.plugins.names import check_name
from harnessweaver.plugins.versions import check_range

# The p95 that each latency class promises, in seconds.
LATENCY_CLASSES = {"fast": 0.025, "medium": 0.25, "slow": 5.0}

_LABEL = "__harnessweaver__"
_Target = TypeVar("_Target", bound=Callable[..., Any])


@dataclass(frozen=True, kw_only=True)
class Definition:
    name: str
    target: Any
    config: type[BaseModel] | None = None
    contract: str = DEFAULT_CONTRACT
    sample: Any = None

    def build(self, config: BaseModel | None = None) -> Any:
        """A class is built from its config and nothing else; a function is used as it is."""
        if not inspect.isclass(self.target):
            return self.target
        arguments = () if self.config is None else (config,)
        return self.target(*arguments)


@dataclass(frozen=True, kw_only=True)
class ProviderDef(Definition):
    port: str
    deterministic: bool = False
    latency_class: str = "medium"
    stages: tuple[str, ...] = ()

    def missing_methods(self) -> list[str]:
        """Those of its port that its class lacks."""
        if "__new__" in vars(self.target):
            # A factory: what it builds may be of another class, which can't be known beforehand.
            return []
        methods = (name for name in vars(PORTS[self.port]) if not name.startswith("_"))
        return [name for name in methods if not hasattr(self.target, name)]


@dataclass(frozen=True, kw_only=True)
class RunnerDef(Definition):
    reaches: frozenset[HookPoint]
    resumable: bool = False


@dataclass(frozen=True, kw_only=True)
class AdapterDef(Definition):
    wraps: tuple[str, ...]
    reaches: frozenset[HookPoint]


@dataclass(frozen=True, kw_only=True)
class MiddlewareDef(Definition):
    hooks: tuple[HookPoint, ...]
    fail_mode: Literal["open", "closed"]
    band: Band = Band.APP
    timeout: timedelta | None = None


def definition_of(item: object) -> Definition | None:
    """The definition that a decorator gave to `item` itself.

    A subclass doesn't inherit its parent's.
    """
    found = item if isinstance(item, Definition) else getattr(item, "__dict__", {}).get(_LABEL)
    return found if isinstance(found, Definition) else None


def provider(
    *,
    port: str,
    name: str,
    config: type[BaseModel] | None = None,
    contract: str = DEFAULT_CONTRACT,
    deterministic: bool = False,
    latency_class: str = "medium",
    stages: Iterable[str] = (),
    sample: Any = None,
) -> Callable[[_Target], _Target]:
    """Mark a class as a provider of one port."""
    _check_choice("port", port, PORTS)
    _check_choice("latency class", latency_class, LATENCY_CLASSES)
    _check_common(name, contract, config)
    stages = _as_tuple(stages)
    if port == "Guardrail":
        for stage in stages:
            _check_choice("stage", stage, STAGE_HOOKS)
    if port == "PolicyEngine" and not deterministic:
        raise ValueError(f"The PolicyEngine {name!r} must be declared deterministic=True.")
    return _labeller(
        ProviderDef,
        port=port,
        name=name,
        config=config,
        contract=contract,
        deterministic=deterministic,
        latency_class=latency_class,
        stages=stages,
        sample=sample,
    )


def decider(
    name: str, *, deterministic: bool = True, contract: str = DEFAULT_CONTRACT
) -> Callable[[_Target], _Target]:
    """Mark an async function from DecisionRequest to Decision as a routing stage."""
    label = provider(port="Decider", name=name, deterministic=deterministic, contract=contract)

    def decorate(target: _Target) -> _Target:
        if not inspect.iscoroutinefunction(target):
            raise TypeError(f"The decider {name!r} must be an async function.")
        return label(target)

    return decorate


def runner(
    name: str,
    *,
    reaches: Iterable[HookPoint | str],
    config: type[BaseModel] | None = None,
    contract: str = DEFAULT_CONTRACT,
    resumable: bool = False,
    sample: Any = None,
) -> Callable[[_Target], _Target]:
    """Mark a class as a runner that can fire the hooks in `reaches`."""
    _check_common(name, contract, config)
    return _labeller(
        RunnerDef,
        name=name,
        reaches=frozenset(_hook_points(reaches)),
        config=config,
        contract=contract,
        resumable=resumable,
        sample=sample,
    )


def adapter(
    name: str,
    *,
    wraps: Iterable[str],
    reaches: Iterable[HookPoint | str],
    contract: str = DEFAULT_CONTRACT,
    sample: Callable[[], AdapterSample] | None = None,
) -> Callable[[_Target], _Target]:
    """Mark a class as an adapter for the types that `wraps` names."""
    _check_common(name, contract, None)
    wraps = _as_tuple(wraps)
    if not wraps or not all(isinstance(type_name, str) for type_name in wraps):
        raise ValueError(f"The adapter {name!r} needs type names in wraps, such as 'pkg.Client'.")
    return _labeller(
        AdapterDef,
        name=name,
        wraps=wraps,
        reaches=frozenset(_hook_points(reaches)),
        contract=contract,
        sample=sample,
    )


def middleware(
    *,
    hooks: Iterable[HookPoint | str],
    fail_mode: Literal["open", "closed"],
    band: Band | str = "app",
    timeout: timedelta | str | float | None = None,
    name: str | None = None,
    config: type[BaseModel] | None = None,
    sample: Any = None,
) -> Callable[[Callable[..., Any]], MiddlewareDef]:
    """Make middleware of an async `(event, env)` function, or of a class whose instances are."""
    points = _hook_points(hooks)
    if not points:
        raise ValueError("Middleware needs at least one hook point in hooks.")
    _check_choice("fail mode", fail_mode, ("open", "closed"))
    _check_choice("band", band, Band)
    if band == Band.BASELINE:
        raise ValueError("Middleware can't ask for the baseline band. List it in an org profile.")
    limit = None if timeout is None else parse_duration(timeout)
    _check_common("unnamed" if name is None else name, DEFAULT_CONTRACT, config)

    def decorate(target: Callable[..., Any]) -> MiddlewareDef:
        handler = getattr(target, "__call__") if inspect.isclass(target) else target  # noqa: B009, B004
        if not inspect.iscoroutinefunction(handler):
            raise TypeError("Middleware is an async function, or a class with an async __call__.")
        own_name = name or _snake_case(target.__name__)
        check_name(own_name)
        return MiddlewareDef(
            name=own_name,
            target=target,
            hooks=points,
            fail_mode=fail_mode,
            band=Band(band),
            timeout=limit,
            config=config,
            sample=sample,
        )

    return decorate


def _labeller(kind: type[Definition], **fields: Any) -> Callable[[_Target], _Target]:
    def decorate(target: _Target) -> _Target:
        setattr(target, _LABEL, kind(target=target, **fields))
        return target

    return decorate


def _check_common(name: str, contract: str, config: object) -> None:
    check_name(name)
    check_range(contract)
    if config is not None and not (inspect.isclass(config) and issubclass(config, BaseModel)):
        raise TypeError(f"The config of {name!r} must be a Pydantic model class.")


def _check_choice(what: str, value: object, choices: Iterable[str]) -> None:
    if value not in list(choices):
        raise ValueError(f"{value!r} is not a {what}. Use one of: {', '.join(choices)}.")


def _as_tuple(values: Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


def _hook_points(hooks: Iterable[HookPoint | str]) -> tuple[HookPoint, ...]:
    names = _as_tuple(hooks)
    for name in names:
        _check_choice("hook point", name, HookPoint)
    return tuple(dict.fromkeys(map(HookPoint, names)))


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower().lstrip("_")
