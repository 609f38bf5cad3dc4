"""Reading specs: layers, profiles, locks and bounds, and where each value came from."""

from harnessweaver.contract.enums import Level
from harnessweaver.spec.effective import EffectiveSpec
from harnessweaver.spec.explaining import Setting
from harnessweaver.spec.layering.layers import Origin
from harnessweaver.spec.loading import check_profile, load_spec, spec_from_mapping
from harnessweaver.spec.model.manifest import ToolManifest
from harnessweaver.spec.model.sections import HarnessSpec
from harnessweaver.support.problems import Problem

__all__ = [
    "EffectiveSpec",
    "HarnessSpec",
    "Level",
    "Origin",
    "Problem",
    "Setting",
    "ToolManifest",
    "check_profile",
    "load_spec",
    "spec_from_mapping",
]
