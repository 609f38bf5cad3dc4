"""The API under /api/v1/, put together from each app's routes.

A route only translates between HTTP and a service function, which checks access itself.
"""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import pydantic_core
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI, Swagger
from ninja.operation import Operation
from ninja.parser import Parser
from ninja.renderers import BaseRenderer

from dashboard.api.auth import ApiKey
from dashboard.approvals import routes as approvals
from dashboard.audit_viewer import routes as audit
from dashboard.core.api import problems
from dashboard.core.jsontext import parse_json
from dashboard.evals import routes as evals
from dashboard.governance.routes import controls, limits, profiles, rules, totals
from dashboard.overview import routes as overview
from dashboard.runs.routes import events, runs, tasks
from dashboard.tenancy.actors import actor_for_key, admit
from dashboard.tenancy.routes import access, grants, keys, principals
from dashboard.threads import routes as threads
from dashboard.triggers import routes as triggers

_DESCRIPTION = """\
Start runs, follow them, and answer what waits for a person.

Send a key from `harnessweaver token create TENANT ID` as `Authorization: Bearer KEY`.
On this page, your session works too. Every refusal is `{code, message, details}`.
"""

# Each module of routes with its part of the operation ids, in the order of the docs page.
_SUBJECTS = {
    tasks: "tasks",
    runs: "runs",
    events: "events",
    threads: "threads",
    approvals: "approvals",
    triggers: "triggers",
    overview: "overview",
    principals: "principals",
    grants: "grants",
    keys: "keys",
    controls: "controls",
    access: "controls",
    limits: "limits",
    totals: "controls",
    profiles: "profiles",
    rules: "profiles",
    audit: "audit",
    evals: "evals",
}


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
    """Require a login or a key. A program without one gets 401, and a person the sign-in page."""

    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        if not scheme:
            return admit(request) or view(request)
        if scheme.lower() == "bearer" and actor_for_key(key.strip()):
            return view(request)
        return problems.unauthorized()

    return guarded


class _Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Generated clients name their methods by these ids, so they don't follow our modules."""
        view = operation.view_func
        if subject := _SUBJECTS.get(sys.modules[view.__module__]):
            return f"dashboard_api_routes_{subject}_{view.__name__}"
        return super().get_openapi_operation_id(operation)


api = _Api(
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

for _module in _SUBJECTS:
    api.add_router("", _module.router)
