"""Middleware that stands around every view."""

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin

from dashboard.api.problems import problem

_POLICY = {
    "default-src": "'none'",
    "script-src": "'self'",
    "style-src": "'self'",
    "img-src": "'self' data:",
    "font-src": "'self'",
    "connect-src": "'self'",
    "base-uri": "'none'",
    "frame-ancestors": "'none'",
}
# The admin's theme runs on Alpine, which evaluates its attributes and sets inline styles.
_ADMIN_POLICY = {"script-src": "'self' 'unsafe-eval'", "style-src": "'self' 'unsafe-inline'"}


class Safeguards(MiddlewareMixin):
    """Adds the content security policy, and refuses addresses that PostgreSQL could not look up.

    A view that sets a policy of its own keeps it.
    """

    def process_request(self, request: HttpRequest) -> HttpResponseBase | None:
        if "\x00" in request.path:
            return problem(404, "not_found", "No address holds a NUL.")
        if "%00" in request.META.get("QUERY_STRING", ""):
            return problem(422, "validation_failed", "The query holds a NUL. Remove it.")
        return None

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        in_admin = request.resolver_match and "admin" in request.resolver_match.app_names
        policy = _POLICY | (_ADMIN_POLICY if in_admin else {})
        policy["form-action"] = " ".join(["'self'", *settings.SIGN_IN_FORM_ORIGINS])
        header = "; ".join(f"{name} {sources}" for name, sources in policy.items())
        response.headers.setdefault("Content-Security-Policy", header)
        return response
