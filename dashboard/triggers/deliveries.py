"""Takes a webhook's delivery. It is acknowledged only once its run is stored, or isn't wanted."""

from collections.abc import Mapping
from datetime import timedelta
from functools import lru_cache
from urllib.parse import unquote_plus

from dashboard.core.api.problems import RateLimited
from dashboard.core.database import in_database
from dashboard.core.errors import WrongState
from dashboard.core.jsontext import UNSTORABLE_TEXT, is_storable, parse_json
from dashboard.core.served import runtime_for
from dashboard.runs.tasks import served_tasks
from dashboard.store import shared_store
from dashboard.triggers import firing
from dashboard.triggers.models import CEL_VARIABLES, Firing, Trigger
from dashboard.triggers.schemes import VERIFIERS, BadSignature
from harnessweaver.contract.base import Json
from harnessweaver.contract.durable import RateLimit
from harnessweaver.errors import HarnessError, NotFound, StoreUnavailable, ValidationFailed
from harnessweaver.support.expressions import Expression
from harnessweaver.support.jsonsafe import to_json

_MINUTE = timedelta(minutes=1)
# Deliveries that can't be told apart, as unsigned ones can't, share one record.
_UNIDENTIFIED = "unidentified"
_GITHUB_FORM = "payload="
_UNEVALUATED = (
    "The trigger's {} can't be evaluated on this body. Use has(body.field) to test for a field "
    "that may be missing."
)


async def deliver(public_id: str, headers: Mapping[str, str], body: bytes) -> Firing:
    trigger = await in_database(_find, public_id)
    try:
        key = firing.key_of(VERIFIERS[trigger.scheme](trigger.secret, headers, body))
    except (BadSignature, ValidationFailed) as error:
        await in_database(_note_unidentified, trigger, f"A delivery was refused. {error}")
        raise
    if earlier := await in_database(firing.find_started, trigger, key):
        return earlier
    try:
        return await _take(trigger, key, body, headers.get("Content-Type", ""))
    except HarnessError as error:
        await in_database(firing.record, trigger, key, Firing.Outcome.FAILED, error.message)
        raise


def _find(public_id: str) -> Trigger:
    if trigger := Trigger.objects.filter(public_id=public_id, kind=Trigger.Kind.WEBHOOK).first():
        return trigger
    raise NotFound("There is no such webhook.")


def _note_unidentified(trigger: Trigger, reason: str) -> None:
    """At most once a minute, since anyone who knows the address can cause it."""
    if not trigger.firings.filter(key=_UNIDENTIFIED, at__gt=trigger.now() - _MINUTE).exists():
        firing.record(trigger, _UNIDENTIFIED, Firing.Outcome.FAILED, reason)


async def _take(trigger: Trigger, key: str, body: bytes, content_type: str) -> Firing:
    if trigger.paused:
        raise WrongState("The trigger is paused. Send the delivery again once it is resumed.")
    if runtime_for(trigger.app) is None:
        raise StoreUnavailable("This server hasn't loaded the trigger's app. Try again later.")
    text = _text_of(trigger, body)
    try:
        content = parse_json(text)
    except ValidationFailed:
        if "json" in content_type.lower():
            raise
        content = text
    if trigger.filter:
        if (is_wanted := _compiled(trigger.filter).evaluate({"body": content})) is None:
            raise ValidationFailed(_UNEVALUATED.format("filter"))
        if not is_wanted:
            return await in_database(firing.record, trigger, key, Firing.Outcome.FILTERED)
    await _count_against_rate(trigger, key)
    return await firing.start(trigger, key, _input_from(trigger, text, content))


def _text_of(trigger: Trigger, body: bytes) -> str:
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValidationFailed("The body is not UTF-8 text.") from None
    if trigger.scheme == Trigger.Scheme.GITHUB and text.startswith(_GITHUB_FORM):
        # Unless it is told otherwise, GitHub sends its JSON as a field of a form.
        text = unquote_plus(text.removeprefix(_GITHUB_FORM))
    if not is_storable(text):
        raise ValidationFailed(UNSTORABLE_TEXT)
    return text


def _input_from(trigger: Trigger, text: str, content: Json) -> Json:
    if trigger.mapping:
        if (mapped := _compiled(trigger.mapping).value({"body": content})) is None:
            raise ValidationFailed(_UNEVALUATED.format("mapping"))
        return to_json(mapped)
    schemas = (task.input_schema or {} for task in served_tasks(trigger.task, trigger.app))
    takes_text = any(schema.get("type") == "string" for schema in schemas)
    return text if takes_text and not isinstance(content, str) else content


async def _count_against_rate(trigger: Trigger, key: str) -> None:
    limit = RateLimit(f"trigger:{trigger.public_id}", trigger.per_minute, _MINUTE)
    if await shared_store().reserve_rate(f"{trigger.public_id}/{key}", [limit], trigger.now()):
        raise RateLimited(
            f"This trigger starts at most {trigger.per_minute} runs a minute. Send the delivery "
            "again later, or raise its per_minute.",
            retry_after=int(_MINUTE.total_seconds()),
        )


@lru_cache(maxsize=256)
def _compiled(source: str) -> Expression:
    return Expression(source, CEL_VARIABLES)
