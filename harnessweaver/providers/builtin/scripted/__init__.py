from harnessweaver.providers.builtin.scripted.model import ScriptedModel
from harnessweaver.providers.builtin.scripted.script import Reply, ScriptedConfig

__all__ = ["PROVIDERS", "Reply", "ScriptedConfig", "ScriptedModel"]

PROVIDERS: tuple[type, ...] = (ScriptedModel,)
