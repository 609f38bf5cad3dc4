"""The demo's two apps."""

from typing import Any

from harnessweaver import starters
from harnessweaver.spec import EffectiveSpec, load_spec
from harnessweaver.spec.layers import Layer, LayerKind
from harnessweaver.spec.sources import Sources
from harnessweaver.support.references import import_reference
from harnessweaver.support.yamlfiles import Document, read_yaml

REFUND_DESK = starters.FOLDER / "agent"
HELP_DESK = starters.FOLDER / "rag"


def load_desks(env: str) -> list[EffectiveSpec]:
    """An `env` of "" means the stand-in models."""
    return [load_spec(REFUND_DESK, env=env), _help_desk(env)]


def _help_desk(env: str) -> EffectiveSpec:
    """The starter, but searching the documents that the admin holds."""
    spec = HELP_DESK / "harness.yaml"
    changes = read_yaml(HELP_DESK / f"harness.{env}.yaml").value if env else {}
    changes |= {"context": {"handbook": {"use": "django.documents", "file": None}}}
    app = Layer.read(LayerKind.APP, read_yaml(spec), HELP_DESK)
    overlay = Layer.read(LayerKind.OVERLAY, Document("<demo>", changes), HELP_DESK)
    return EffectiveSpec(Sources(HELP_DESK, app, overlay, spec, env or None))


def from_shop(name: str) -> Any:
    return import_reference(f"refund_desk.shop:{name}", REFUND_DESK)
