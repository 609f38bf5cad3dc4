"""Turns the errors that services raise into pages."""

import logging

from django import db
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from dashboard.core.database import outage_of
from harnessweaver.contract.errors import NotFound, PolicyDenied, StoreUnavailable, ValidationFailed

logger = logging.getLogger(__name__)

_STATUSES = ((NotFound, 404), (PolicyDenied, 403), (ValidationFailed, 400))


class ErrorPages(MiddlewareMixin):
    # A sync-only middleware makes those around it sync too. They then all run on the request's
    # thread, instead of each switching to that thread and back twice.
    async_capable = False

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        outage = outage_of(error) if isinstance(error, db.Error) else error
        if isinstance(outage, StoreUnavailable):
            logger.warning("%s", outage.message)
            # Rendered without the request, so that nothing on the page queries the database again.
            page = render_to_string("503.html")
            return HttpResponse(page, status=503, headers={"Retry-After": "5"})
        for kind, status in _STATUSES:
            if isinstance(error, kind):
                page = render_to_string(f"{status}.html", {"explanation": error.message}, request)
                return HttpResponse(page, status=status)
        return None
