"""Every refusal has one shape: `{code, message, details}`."""

from http import HTTPStatus

from django.core.exceptions import TooManyFieldsSent
from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse
from ninja import errors as ninja_errors
from pydantic import BaseModel

from dashboard.core.database import outage_of
from dashboard.core.errors import WrongState
from harnessweaver import errors
from harnessweaver.contract.base import JsonObject
from harnessweaver.support.jsonsafe import to_json


class Problem(BaseModel):
    """`details.errors`, where present, has a `path` and a `message` for each field."""

    code: str
    message: str
    details: JsonObject


class RateLimited(errors.HarnessError):
    code = "rate_limited"


# Subclasses come before their parents.
_REFUSALS = (
    (errors.AlreadyAnswered, 409, "already_answered"),
    (errors.IdempotencyConflict, 409, "idempotency_conflict"),
    (WrongState, 409, "wrong_state"),
    (errors.NotFound, 404, "not_found"),
    (errors.PolicyDenied, 403, "policy_denied"),
    (errors.ValidationFailed, 422, "validation_failed"),
    (RateLimited, 429, "rate_limited"),
    (errors.StoreUnavailable, 503, "unavailable"),
    (errors.SpecError, 503, "spec_invalid"),
)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}
_NO_KEY = "Send a valid API key as `Authorization: Bearer KEY`, or sign in."


def problem(status: int, code: str, message: str, **details: object) -> JsonResponse:
    body = to_json({"code": code, "message": message, "details": details})
    return JsonResponse(body, status=status, headers=_HEADERS.get(status))


def unauthorized() -> JsonResponse:
    return problem(401, "unauthorized", _NO_KEY)


def refusal_of(error: errors.HarnessError) -> tuple[int, Problem]:
    """The status and body for the caller. An error that is our own fault is raised again."""
    for kind, status, code in _REFUSALS:
        if isinstance(error, kind):
            return status, Problem(code=code, message=error.message, details=to_json(error.details))
    raise error


def answer_error(request: HttpRequest, error: Exception) -> JsonResponse:
    match error:
        case errors.HarnessError():
            status, body = refusal_of(error)
            response = JsonResponse(body.model_dump(), status=status, headers=_HEADERS.get(status))
            if isinstance(error, RateLimited):
                response["Retry-After"] = error.details["retry_after"]
            return response
        case ninja_errors.ValidationError():
            fields = [_field(each["loc"], each["msg"]) for each in error.errors]
            said = "; ".join(f"{'.'.join(map(str, f['path']))}: {f['message']}" for f in fields[:3])
            return problem(422, "validation_failed", f"{said.lstrip(': ')}.", errors=fields)
        case ninja_errors.AuthenticationError():
            return unauthorized()
        case ninja_errors.HttpError(__cause__=errors.ValidationFailed() as unreadable):
            return answer_error(request, unreadable)
        case ninja_errors.HttpError():
            code = HTTPStatus(error.status_code).name.lower()
            return problem(error.status_code, code, error.message)
        case TooManyFieldsSent():
            return problem(400, "bad_request", "The query has too many parameters. Send fewer.")
        case DatabaseError() if outage := outage_of(error):
            return answer_error(request, outage)
    raise error


HANDLED = (
    errors.HarnessError,
    ninja_errors.ValidationError,
    ninja_errors.HttpError,
    TooManyFieldsSent,
    DatabaseError,
)


def _field(location: tuple[str | int, ...], message: str) -> JsonObject:
    """Ninja starts with the part of the request and, for a body, our parameter's name."""
    # Pydantic adds the name of each member of a union that it tried, such as `literal['closed']`.
    keys = [key for key in location if not str(key).endswith("]")]
    if keys[0] != "body":
        return {"path": keys[-1:], "message": message}
    return {"path": keys[2:], "message": message if keys[2:] else "Send a JSON object as the body"}
