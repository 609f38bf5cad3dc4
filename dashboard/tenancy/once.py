"""For forms whose answer shows a secret. No redirect can follow, so a reload sends them again."""

from django.http import HttpRequest

_SESSION_KEY = "sent_forms"
_REMEMBERED = 50


def was_sent(request: HttpRequest) -> bool:
    """Whether `note_sent` has seen this very form, which `{% once %}` marks."""
    return request.POST.get("once") in request.session.get(_SESSION_KEY, ())


def note_sent(request: HttpRequest) -> None:
    if token := request.POST.get("once"):
        earlier = request.session.get(_SESSION_KEY, [])
        request.session[_SESSION_KEY] = [token, *earlier][:_REMEMBERED]
