"""The plugin `monty`: a sandbox for code tools."""

from harnessweaver import Plugin
from harnessweaver.providers.monty.sandbox import MontySandbox

plugin = Plugin(
    namespace="monty",
    version="1.0.0",
    providers=(MontySandbox,),
    description="Runs a model's Python with no host files, network or environment.",
)
