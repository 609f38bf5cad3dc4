"""Namespaces and the names inside them."""

import re

BUILTIN_NAMESPACE = "harnessweaver"

RESERVED_NAMESPACES = frozenset(
    {
        *("harnessweaver", "direct", "session", "workflow", "scripted", "memory", "sqlite"),
        *("callback", "console", "webhook", "email", "passthrough", "cel_lite", "rules"),
        *("lexical", "semantic", "llm", "pydantic", "json_schema", "pii", "secrets", "regex"),
        *("injection", "size", "topic", "grounded", "exact", "contains", "schema_valid"),
        *("field_equals", "numeric_close", "citation_present", "guard_fired", "status"),
        "llm_judge",
    }
)
# Built in, but added after plugins could take the namespace: `slack.buttons` is still theirs.
_BUILT_IN_NAMES = frozenset({"slack"})

_WORD = "[a-z][a-z0-9_]*"


def check_namespace(namespace: object) -> None:
    if not isinstance(namespace, str) or not re.fullmatch(_WORD, namespace):
        raise ValueError(
            f"{namespace!r} is not a namespace. Use lower-case letters, digits and underscores, "
            "starting with a letter."
        )


def check_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(rf"{_WORD}(\.{_WORD})*", name):
        raise ValueError(
            f"{name!r} is not a name. Use words of lower-case letters, digits and underscores, "
            "each starting with a letter, joined by dots."
        )


def namespace_of(name: str) -> str:
    """The namespace of the plugin that owns a qualified name."""
    first = name.partition(".")[0]
    is_built_in = first in RESERVED_NAMESPACES or name in _BUILT_IN_NAMES
    return BUILTIN_NAMESPACE if is_built_in else first


def qualify(namespace: str, name: str) -> str:
    """A bare name gains the namespace; a dotted one must lie inside it already."""
    if namespace == BUILTIN_NAMESPACE == namespace_of(name):
        return name
    if "." not in name:
        return f"{namespace}.{name}"
    if name.partition(".")[0] != namespace:
        raise ValueError(
            f"{name!r} lies outside the namespace {namespace!r}. Start it with '{namespace}.', "
            "or use a name without dots."
        )
    return name
