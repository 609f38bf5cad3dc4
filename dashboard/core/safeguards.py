"""Middleware for every view: the content security policy, and checks on the address."""

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin

from dashboard.core.api.problems import problem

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

_PROBES = ("/healthz", "/readyz")
UNKNOWN_HOST = (
    "This server doesn't answer to that host name. Set HARNESSWEAVER_URL to its public address, "
    "or add the name to HARNESSWEAVER_ALLOWED_HOSTS."
)


class Safeguards(MiddlewareMixin):
    """Adds the content security policy, and refuses addresses that no view could answer.

    A view that sets a policy of its own keeps it.
    """

    def process_request(self, request: HttpRequest) -> HttpResponseBase | None:
        if request.path in _PROBES:
            # Orchestrators probe by IP address, which can't be listed in ALLOWED_HOSTS beforehand.
            request.META["HTTP_HOST"] = "localhost"
        try:
            request.get_host()
        except DisallowedHost:
            return problem(400, "unknown_host", UNKNOWN_HOST)
        # PostgreSQL refuses text with a NUL in it, so a view that looked it up would fail.
        if "\x00" in request.path:
            return problem(404, "not_found", "No address holds a NUL.")
        if "%00" in request.META.get("QUERY_STRING", ""):
            return problem(422, "validation_failed", "The query holds a NUL. Remove it.")
        return None

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        if request.path.startswith("/api/v1/"):
            response = _as_problem(request, response)
        in_admin = request.resolver_match and "admin" in request.resolver_match.app_names
        policy = _POLICY | (_ADMIN_POLICY if in_admin else {})
        policy["form-action"] = " ".join(["'self'", *settings.SIGN_IN_FORM_ORIGINS])
        header = "; ".join(f"{name} {sources}" for name, sources in policy.items())
        response.headers.setdefault("Content-Security-Policy", header)
        return response


def _as_problem(request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
    """Where no route takes a request, Django answers with a page, which programs can't read."""
    if response.get("Content-Type", "").startswith("application/json"):
        return response
    if response.status_code == 404:
        return problem(404, "not_found", "There is no such route. /api/v1/docs lists them.")
    if response.status_code == 405:
        allowed = response.get("Allow", "")
        refusal = problem(405, "method_not_allowed", f"This route takes only {allowed}.")
        refusal["Allow"] = allowed
        return refusal
    return response
