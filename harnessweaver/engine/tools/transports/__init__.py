"""How a tool call reaches the code that does the work."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from harnessweaver.contract.errors import SpecError
from harnessweaver.engine.tools.transports.base import Delivery, Transport, UnknownOutcome
from harnessweaver.engine.tools.transports.code import CodeTransport
from harnessweaver.engine.tools.transports.native import NativeTransport
from harnessweaver.spec.model.manifest import ToolManifest
from harnessweaver.spec.model.sections import Selection
from harnessweaver.support.references import import_reference

if TYPE_CHECKING:
    from harnessweaver.spec import EffectiveSpec

__all__ = ["Delivery", "Transport", "UnknownOutcome", "build_transport"]


def build_transport(
    manifest: ToolManifest, spec: "EffectiveSpec", *, handler: Callable[..., Any] | None = None
) -> Transport:
    """Connects to nothing yet. A `handler` replaces whatever the manifest names."""
    tool = manifest.spec
    if handler is not None:
        return NativeTransport(manifest.name, handler)
    if tool.transport == "code":
        return CodeTransport(manifest, spec.build("Sandbox", Selection(use=tool.sandbox)))
    if tool.transport == "http":
        from harnessweaver.engine.tools.transports.http import HttpTransport

        return HttpTransport(manifest, spec.tools.max_output_bytes)
    if tool.transport == "mcp":
        from harnessweaver.engine.tools.transports.mcp import McpTransport

        return McpTransport(manifest, spec)
    function = import_reference(tool.handler, spec.base_dir) if tool.handler else None
    if not callable(function):
        raise SpecError(
            f"The tool {manifest.name!r} has no function to call. Name one in its manifest, as "
            'handler: "module:function".'
        )
    return NativeTransport(manifest.name, function)
