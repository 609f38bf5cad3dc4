"""Stand-ins for tools and routing stages."""

import copy
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from harnessweaver.contract.base import JsonObject
from harnessweaver.contract.routing import Decision, DecisionRequest
from harnessweaver.engine.tools.transports.native import NativeTransport
from harnessweaver.spec.model.manifest import ManifestMetadata, ManifestSpec, ToolManifest
from harnessweaver.support.signatures import KEY_PARAMETER, signature_of


class FakeTool:
    """A tool that keeps the arguments of each call in `.calls`.

    `result` is a value to return, an exception to raise, or a function that is called like a
    real handler; `raises` also names an exception. Other keywords are manifest fields, laid over
    the spec's own manifest of that name if there is one.
    """

    def __init__(
        self,
        name: str,
        result: Any = None,
        *,
        raises: BaseException | type[BaseException] | None = None,
        version: str | None = None,
        **fields: Any,
    ) -> None:
        if unknown := sorted(fields.keys() - ManifestSpec.model_fields.keys()):
            raise TypeError(
                f"FakeTool got {', '.join(unknown)}, which a manifest doesn't have. "
                f"Use: {', '.join(ManifestSpec.model_fields)}."
            )
        self.name = name
        self.result: Any = result if raises is None else raises
        self.calls: list[JsonObject] = []
        self._version = version
        self._fields = fields

    def manifest(self, own: ToolManifest | None = None) -> ToolManifest:
        own = own or ToolManifest(metadata=ManifestMetadata(name=self.name), spec=ManifestSpec())
        # Only what is stated, since leaving `side_effect` out means something else than `none`.
        fields = {name: getattr(own.spec, name) for name in own.spec.model_fields_set}
        fields |= self._fields
        if self._fields.keys() & {"description", "input_schema"}:
            fields["definition_digest"] = self._fields.get("definition_digest")
        return ToolManifest(
            metadata=own.metadata.model_copy(
                update={"version": self._version or own.metadata.version}
            ),
            spec=ManifestSpec.model_validate(fields),
        )

    def handler(self) -> Callable[..., Awaitable[Any]]:
        """The fake as a tool's handler.

        It takes an idempotency key only if the function does, because that decides whether an
        unknown outcome is retried.
        """

        async def with_key(idempotency_key: str, **arguments: Any) -> Any:
            return await self._answer(arguments, idempotency_key)

        async def without_key(**arguments: Any) -> Any:
            return await self._answer(arguments, "")

        takes_key = self._is_function() and KEY_PARAMETER in _parameters(self.result)
        return with_key if takes_key else without_key

    def _is_function(self) -> bool:
        return callable(self.result) and not _is_exception(self.result)

    async def _answer(self, arguments: JsonObject, key: str) -> Any:
        self.calls.append(copy.deepcopy(arguments))
        if _is_exception(self.result):
            raise self.result
        if not self._is_function():
            return copy.deepcopy(self.result)
        match list(_parameters(self.result).values()):
            case [only] if _wants_all(only, arguments):
                arguments = {only.name: arguments}
        return await NativeTransport(self.name, self.result).call(arguments, key)


def _is_exception(value: Any) -> bool:
    return issubclass(value if isinstance(value, type) else type(value), BaseException)


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return dict(signature_of(function).parameters)


def _wants_all(parameter: inspect.Parameter, arguments: JsonObject) -> bool:
    """Whether a function's only parameter is for the arguments as a whole: `lambda args: ...`."""
    return (
        parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        and parameter.default is parameter.empty
        and parameter.name not in (*arguments, KEY_PARAMETER)
    )


class FakeDecider:
    """A routing stage with one answer, which keeps each request in `.requests`.

    The answer is exact unless it has a `confidence`. A `choice` of None abstains.
    """

    def __init__(
        self, choice: str | Decision | None = None, confidence: float | None = None
    ) -> None:
        self.requests: list[DecisionRequest] = []
        if isinstance(choice, Decision):
            self._decision = choice
        elif choice is None:
            self._decision = Decision.abstain()
        elif confidence is None:
            self._decision = Decision.exact(choice)
        else:
            self._decision = Decision.probabilistic(choice, confidence)

    async def __call__(self, request: DecisionRequest) -> Decision:
        self.requests.append(request)
        return self._decision
