"""Reads a model call, makes it a run, and answers in the dialect that it came in."""

from datetime import timedelta

from dashboard.gateway.callers import RUN_HEADER, Caller
from dashboard.gateway.calls import make_call
from dashboard.gateway.door import Door
from dashboard.gateway.exchange import Exchange
from dashboard.gateway.model_door import catalogue
from dashboard.gateway.model_door.answers import answer_for
from dashboard.gateway.model_door.arrivals import DIALECTS, Arrival
from dashboard.gateway.model_door.replies import Reply
from dashboard.gateway.refusals import Refusal
from dashboard.gateway.unmanifested import note_offered
from harnessweaver import RunResult
from harnessweaver.contract.base import JsonObject
from harnessweaver.errors import SpecError, Ungoverned, ValidationFailed
from harnessweaver.providers.chatapi.model import ChatModel
from harnessweaver.support.jsonsafe import digest_of
from harnessweaver.support.masking import fingerprint
from harnessweaver.wire import CHAT, MESSAGES, ClientRequest, Dialect, given
from harnessweaver.wire.errors import Problem
from harnessweaver.wire.fields import others, picked

# Under the ten minutes that the vendors' SDKs give a call.
HOLD = timedelta(minutes=9)

_EARLIER = "This is the answer to an earlier, equal request. The model was not asked again."
# They switch on fields that we may not know.
_PASSED_HEADERS = ("anthropic-beta", "openai-beta")
# The vendors say 400 for all of these, and their SDKs would retry a 409.
_BAD_REQUEST = (409, 422)
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")
_NO_SUCH_API = f"Under v1/ the gateway has {', '.join(DIALECTS)} and models."


class ModelDoor(Door):
    def __init__(self, exchange: Exchange, path: str) -> None:
        super().__init__(exchange, path)
        self._api = path.partition("/")[2]
        usual = MESSAGES if "anthropic-version" in exchange.headers else CHAT
        self._dialect = DIALECTS.get(self._api, usual)
        self._headers: dict[str, str] = {}
        self._reply: Reply | None = None

    async def serve(self, caller: Caller) -> None:
        resource, _, name = self._api.partition("/")
        if resource == "models":
            self.require_method("GET")
            body = catalogue.entry(caller, name) if name else catalogue.listing(caller)
            await self.exchange.respond(200, body)
            return
        if self._api not in DIALECTS:
            raise Refusal(404, "not_found", _NO_SUCH_API)
        self.require_method("POST")
        arrival = await self._read(caller)
        await note_offered(caller, arrival.asked.request.tools)
        await self._call(caller, arrival)

    async def refuse(self, refusal: Refusal) -> None:
        status = 400 if refusal.status in _BAD_REQUEST else refusal.status
        problem = Problem(status, refusal.code, refusal.message, refusal.details.get("param"))
        error = self._dialect.write_error(problem)
        if self._reply is not None and self.exchange.is_streaming:
            await self._reply.break_off(error)
            return
        # The run has retried the provider already, so only a refusal that names a time is retried.
        retry = {"x-should-retry": "true" if "retry-after" in refusal.headers else "false"}
        await self.exchange.respond(status, error, {**self._headers, **refusal.headers, **retry})

    async def _read(self, caller: Caller) -> Arrival:
        body = await self.exchange.read_json()
        if not isinstance(body, dict):
            raise Refusal(400, "invalid_json", "Send the request as one JSON object.")
        _check_spoken(caller, self._dialect)
        try:
            asked = ClientRequest(self._dialect, body)
        except (Ungoverned, ValidationFailed) as error:
            code = error.details.get("code", "invalid_request")
            raise Refusal(400, code, error.message, error.details) from None
        headers = picked(_PASSED_HEADERS, self.exchange.headers)
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise Refusal(400, "invalid_header", "A header that names betas must be ASCII text.")
        return Arrival(asked, headers)

    async def _call(self, caller: Caller, arrival: Arrival) -> None:
        # A request that was streamed may be collected whole, and the other way round.
        body = others(("stream", "stream_options"), arrival.asked.body)
        digest = digest_of([self._api, body, arrival.headers])
        reply = self._reply = Reply(self.exchange, arrival, self._headers)
        async with make_call(
            self.exchange,
            caller,
            await self._input(caller, arrival, digest),
            door="models",
            default_hold=HOLD,
            equal_if=digest,
            prepare=arrival.bring_to,
        ) as call:
            self._headers[RUN_HEADER] = reply.run_id = call.run_id
            async with reply.following():
                result = await call.outcome(reply.keep_alive)
            try:
                answer = answer_for(caller, result)
                about = _about(result, is_earlier=call.is_earlier, notice=answer.notice)
                await reply.finish(answer, result.usage, about)
            except Refusal as refusal:
                # Inside the block, so that it counts as delivered, and an equal call is a new one.
                await self.refuse(refusal)

    async def _input(self, caller: Caller, arrival: Arrival, digest: str) -> JsonObject:
        newest = arrival.newest
        shown = given(api=self._api, model=arrival.asked.request.model)
        shown |= given(message=newest and newest.read())
        if caller.idempotency_key is not None:
            # By this a key that comes back with another body is noticed. It has no digits, which
            # a guard might take for someone's number.
            key = await caller.runtime.fingerprint_key()
            shown["request"] = fingerprint(key, caller.actor.tenant, digest).translate(_AS_LETTERS)
        return shown


def _check_spoken(caller: Caller, dialect: Dialect) -> None:
    try:
        model = caller.plan.model
    except SpecError as error:
        raise Refusal(400, "no_model", error.message) from None
    if isinstance(model, ChatModel) and dialect not in model.dialects:
        spoken = " or ".join(f"v1/{api}" for api in DIALECTS if DIALECTS[api] in model.dialects)
        message = (
            f"This app's provider, {caller.plan.spec.models.provider}, doesn't speak the "
            f"{dialect.name} API, and the gateway doesn't translate. Call {spoken}, or change "
            "models.provider."
        )
        raise Refusal(400, "unsupported_dialect", message)


def _about(result: RunResult, *, is_earlier: bool, notice: str) -> JsonObject:
    """Empty for an answer that is simply the model's."""
    if not (is_earlier or notice):
        return {}
    is_collected = is_earlier and result.status.is_terminal
    return {
        "run_id": result.run_id,
        "status": result.status.value,
        "earlier": is_earlier,
        **given(
            note=_EARLIER if is_collected else None,
            approval_id=result.approval and result.approval.approval_id,
        ),
    }
