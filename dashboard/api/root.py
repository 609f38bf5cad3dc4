"""The API under /api/v1/. A new subject adds its router to the end of this file."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import pydantic_core
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI, Swagger
from ninja.parser import Parser
from ninja.renderers import BaseRenderer

from dashboard.api import problems
from dashboard.api.auth import ApiKey
from dashboard.api.jsontext import parse_json
from dashboard.api.routes import (
    approvals,
    audit,
    controls,
    evals,
    events,
    grants,
    keys,
    limits,
    overview,
    principals,
    profiles,
    runs,
    tasks,
)
from dashboard.tenancy.actors import actor_for_key, admit

_DESCRIPTION = """\
Start runs, follow them, and answer what waits for a person.

Send a key from `harnessweaver token create TENANT ID` as `Authorization: Bearer KEY`.
On this page, your session works too. Every refusal is `{code, message, details}`.
"""


class _StrictJson(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return parse_json(request.body)


class _ExactJson(BaseRenderer):
    """Django's encoder would cut times to milliseconds."""

    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return pydantic_core.to_json(data, inf_nan_mode="null")


class _Docs(Swagger):
    template = "api/docs.html"


def _for_members(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Tools fetch the document with a key, and people are sent to sign in."""

    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        if not scheme:
            return admit(request) or view(request)
        if scheme.lower() == "bearer" and actor_for_key(key.strip()):
            return view(request)
        return problems.unauthorized()

    return guarded


api = NinjaAPI(
    title="HarnessWeaver",
    version="1",
    description=_DESCRIPTION,
    urls_namespace="api",
    auth=ApiKey(),
    parser=_StrictJson(),
    renderer=_ExactJson(),
    # Without this, Swagger UI shows a badge from its maker's server.
    docs=_Docs({"validatorUrl": None, "defaultModelsExpandDepth": 0}),
    docs_decorator=_for_members,
)
for _error in problems.HANDLED:
    api.exception_handler(_error)(problems.answer_error)

# In the order of the docs page.
for _subject in (
    *(tasks, runs, events, approvals, overview),
    *(principals, grants, keys, controls, limits, profiles, audit, evals),
):
    api.add_router("", _subject.router)
