"""What a profile kept in the database may say.

Its author has a browser, not the server. So it can't name code to import, a file, a URL or an
environment variable. Those can hide in any text that a provider reads, so rather than look for
them, this lists the settings that may hold text at all.
"""

import math
from collections.abc import Iterator

from harnessweaver.contract.base import Json
from harnessweaver.contract.governance import StoredProfile
from harnessweaver.plugins.names import BUILTIN_NAMESPACE, namespace_of
from harnessweaver.spec.layering.bounds import amount
from harnessweaver.spec.layering.layers import Layer, LayerKind
from harnessweaver.spec.layering.merging import Tree
from harnessweaver.spec.model import shape
from harnessweaver.spec.model.sections import Selection
from harnessweaver.support.jsonsafe import strings_in
from harnessweaver.support.problems import KeyPath, Problem, refusal
from harnessweaver.support.yamlfiles import parse_yaml

_RULE = "A stored profile can't name code, a file, a URL or an environment variable"

_FORBIDDEN: dict[KeyPath, str] = {
    ("plugins", "local"): "this imports code",
    ("prompts", "dir"): "this names files",
    ("tools", "manifests"): "this names files",
    ("observability", "endpoint"): "this is a URL",
    ("tasks",): "tasks belong to an app, and name its code and prompts",
}
# The settings in which a stored profile may put text, by provider. Numbers and booleans are allowed
# in any setting.
_TEXT_SETTINGS = {
    "pii.regex": ("entities", "replacement"),
    "presidio.pii": ("entities", "replacement"),
    "secrets.scan": ("kinds", "replacement"),
    "regex.deny": ("patterns", "replacement"),
    "topic.deny": ("topics", "replacement"),
    "llm.judge": ("criteria", "model"),
    "llm": ("model", "instructions", "descriptions"),
    "rules": ("rules",),
    "lexical": ("utterances",),
    "semantic": ("utterances",),
    "anthropic.bedrock": ("effort",),
    "anthropic.messages": ("effort",),
    "anthropic.vertex": ("effort",),
    "openai.azure": ("effort",),
    "openai.chat": ("effort",),
    "openai.responses": ("effort",),
}


def read_stored(profile: StoredProfile, kind: LayerKind) -> Layer:
    document = parse_yaml(profile.text, f"{profile.name}@{profile.version}")
    layer = Layer.read(kind, document, None)
    found = [(path, why) for path, why in _FORBIDDEN.items() if _holds(layer.sections, path)]
    if isinstance(evals := layer.sections.get("evals"), dict):
        found += [(("evals", task), "this names files") for task in evals if task != "online"]
    if found:
        raise refusal([document.problem(path, f"{why}. {_RULE}") for path, why in found])
    return layer


def check_stored_settings(tree: Tree) -> None:
    """Run on the merged tree, where it is known which provider each setting will reach."""
    if problems := list(_text_settings(tree)):
        raise refusal(problems)


def _holds(value: Json, path: KeyPath) -> bool:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return bool(value)


def _holds_text(setting: Json) -> bool:
    """Whether the setting holds any text. A duration such as 30s counts as a number."""
    return any(not math.isfinite(amount(text)) for text in strings_in(setting))


def _text_settings(tree: Tree) -> Iterator[Problem]:
    for path, value in tree.walk():
        mark = tree.marks.get(path)
        if mark is None or not mark.layer.is_stored:
            continue
        for at, use, setting in _settings_in(tree, path, value):
            if str(at[-1]) not in _TEXT_SETTINGS.get(use, ()) and _holds_text(setting):
                yield tree.problem(
                    at,
                    f"{_RULE}, so this setting of {use} can hold only a number, true or false. "
                    "Set it in a file",
                )


def _settings_in(tree: Tree, path: KeyPath, value: Json) -> Iterator[tuple[KeyPath, str, Json]]:
    """The provider settings that the value at `path` is or holds, each with its provider."""
    if path == ("approvals", "notify") and isinstance(value, list):
        for index, entry in enumerate(value):
            for key in entry.keys() - Selection.model_fields if isinstance(entry, dict) else ():
                yield (*path, index, key), str(entry.get("use")), entry[key]
    elif path == ("evals", "online", "graders") and isinstance(value, list):
        for index, entry in enumerate(value):
            for use in entry if isinstance(entry, dict) else ():
                if namespace_of(use) != BUILTIN_NAMESPACE:
                    yield (*path, index, use), use, entry[use]
    for length in range(1, len(path)):
        section, setting = path[:length], path[: length + 1]
        if (selector := shape.selector_at(section)) and not shape.field_at(setting):
            use = tree.get((*section, selector)) or "the provider"
            own = {path[-1]: value} if len(path) > len(setting) else value
            yield setting, str(use), own
