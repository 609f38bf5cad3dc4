from harnessweaver.providers.builtin.scripted.model import ScriptedModel

PROVIDERS: tuple[type, ...] = (ScriptedModel,)
