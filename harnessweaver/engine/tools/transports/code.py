"""Tools that run the model's code in a sandbox."""

from typing import Any

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import ToolError
from harnessweaver.contract.ports import Sandbox
from harnessweaver.engine.tools.transports.base import Delivery, Transport
from harnessweaver.spec.model.manifest import ToolManifest


class CodeTransport(Transport):
    """The argument that `code_arg` names is the code; the others are its variables."""

    def __init__(self, manifest: ToolManifest, sandbox: Sandbox) -> None:
        self._manifest = manifest
        self._sandbox = sandbox

    async def call(
        self, arguments: JsonObject, key: str, env: Envelope, *, delivery: Delivery | None = None
    ) -> Any:
        spec = self._manifest.spec
        inputs = dict(arguments)
        code = inputs.pop(spec.code_arg, None)
        if not isinstance(code, str):
            raise ToolError(
                f"The tool {self._manifest.name!r} needs its code as text in {spec.code_arg!r}."
            )
        result = await self._sandbox.run(code, inputs, spec.limits)
        return result.model_dump()

    async def aclose(self) -> None:
        if close := getattr(self._sandbox, "aclose", None):
            await close()
