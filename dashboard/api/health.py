"""Probes for a load balancer or an orchestrator. They need no login, and tell little."""

from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from dashboard.core.api.problems import problem
from dashboard.core.database import in_database
from dashboard.jobs.health import why_not_ready


@never_cache
@require_safe
async def healthz(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


@never_cache
@require_safe
async def readyz(request: HttpRequest) -> JsonResponse:
    if reason := await in_database(why_not_ready):
        return problem(503, "unavailable", reason)
    return JsonResponse({"status": "ok"})
