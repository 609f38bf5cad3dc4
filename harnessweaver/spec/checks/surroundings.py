"""The tools, tasks and roles that rules may name."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from harnessweaver.contract.base import Frozen, JsonObject
from harnessweaver.contract.tools import ToolInfo
from harnessweaver.support.problems import nearest

if TYPE_CHECKING:
    from harnessweaver.spec.effective import EffectiveSpec

_MOST_LISTED = 12


class KnownTool(Frozen):
    app: str
    info: ToolInfo
    description: str = ""
    input_schema: JsonObject = {}
    # Empty if it is enabled for every tenant.
    tenants: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.info.name


class AppOutline(Frozen):
    """What rules can refer to in one app."""

    tools: tuple[KnownTool, ...]
    tasks: tuple[str, ...]
    # Whether a tool that has no manifest may be called too.
    is_open: bool

    @classmethod
    def of(cls, spec: "EffectiveSpec") -> Self:
        tools = [
            KnownTool(
                app=spec.name,
                info=manifest.info(),
                description=manifest.spec.description,
                input_schema=manifest.spec.input_schema,
                tenants=manifest.spec.tenants,
            )
            for manifest in spec.manifests.values()
        ]
        listed = {name for task in spec.tasks.values() for name in task.tools}
        bare = sorted(listed - spec.manifests.keys())
        tools += [KnownTool(app=spec.name, info=ToolInfo(name=name)) for name in bare]
        is_open = not spec.tools.require_manifest
        return cls(tools=tuple(tools), tasks=tuple(spec.tasks), is_open=is_open)


@dataclass(frozen=True)
class Surroundings:
    apps: tuple[AppOutline, ...]
    # False if the rules may also reach apps that aren't among these.
    has_every_app: bool = True
    # None where there is no tenant to ask, as for a spec's file.
    roles: Collection[str] | None = None
    # The roles that exist, but that nobody has.
    vacant_roles: Collection[str] = ()

    @classmethod
    def of(cls, specs: Iterable["EffectiveSpec"]) -> Self:
        return cls(tuple(map(AppOutline.of, specs)))

    @property
    def tools(self) -> list[KnownTool]:
        """Two apps may each have a tool of one name."""
        return [tool for app in self.apps for tool in app.tools]

    @property
    def tasks(self) -> set[str]:
        return {task for app in self.apps for task in app.tasks}

    @property
    def has_every_tool(self) -> bool:
        return self.has_every_app and not any(app.is_open for app in self.apps)


def closest(name: str, choices: Iterable[str]) -> str | None:
    """Pages show `amount_usd` as "Amount USD", and people also leave a word out."""
    choices, written = sorted(choices), name.strip().lower().replace(" ", "_")
    containing = (choice for choice in choices if written in choice.lower().split("_"))
    return nearest(written, choices) or next(containing, None)


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence to put after "No tool is called ...": the closest choice, or else some of them."""
    choices = sorted(set(choices))
    if close := closest(name, choices):
        return f" Did you mean {close}?"
    return f" Choose among: {listing(choices)}." if choices else ""


def listing(names: Iterable[str]) -> str:
    names = sorted(set(names))
    if len(names) > _MOST_LISTED:
        names[_MOST_LISTED:] = [f"{len(names) - _MOST_LISTED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
