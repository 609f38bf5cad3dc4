"""The demo's apps."""

from pathlib import Path
from typing import Any

from harnessweaver import starters
from harnessweaver.contract.base import JsonObject
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.layering.layers import Layer, LayerKind
from harnessweaver.spec.reading.sources import Sources
from harnessweaver.support.references import import_reference
from harnessweaver.support.yamlfiles import Document, read_yaml

REFUND_DESK = starters.FOLDER / "agent"
HELP_DESK = starters.FOLDER / "rag"
ASSISTANT = starters.FOLDER / "chat"

GATEWAY = "support"
_GATEWAY = {
    "description": "The desk's tools and model, for an agent of your own.",
    # No client has a way of its own to reach the shop, so the tool doors' approval is enough.
    "runner": {"use": "django.gateway", "served_tools": "pass"},
    "tools": ["lookup_order", "refund"],
}


def load_desks(env: str) -> list[EffectiveSpec]:
    """An `env` of "" means the stand-in models."""
    return [
        # With content captured, a timeline's steps open to their prompts and results.
        _adapted(
            REFUND_DESK, env, observability={"capture_content": True}, tasks={GATEWAY: _GATEWAY}
        ),
        # It searches the documents that the admin holds.
        _adapted(HELP_DESK, env, context={"handbook": {"use": "django.documents", "file": None}}),
        _adapted(ASSISTANT, env),
    ]


def _adapted(starter: Path, env: str, **changes: JsonObject) -> EffectiveSpec:
    spec = starter / "harness.yaml"
    of_env = read_yaml(starter / f"harness.{env}.yaml").value if env else {}
    app = Layer.read(LayerKind.APP, read_yaml(spec), starter)
    overlay = Layer.read(LayerKind.OVERLAY, Document("<demo>", of_env | changes), starter)
    return EffectiveSpec(Sources(starter, app, overlay, spec, env or None))


def from_shop(name: str) -> Any:
    return import_reference(f"refund_desk.shop:{name}", REFUND_DESK)
