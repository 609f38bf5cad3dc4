from contextlib import suppress
from datetime import datetime

from django.contrib import messages
from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from dashboard.audit.chain import ERASURE
from dashboard.audit.exports import CONTENT_TYPES, details_of
from dashboard.audit.models import Entry
from dashboard.audit.trail import INSTALLATION
from dashboard.audit.verification import stored_head, verify_stored
from dashboard.audit_viewer.download import download, download_side_effects
from dashboard.audit_viewer.search import SearchForm, chain_for
from dashboard.core.pages.values import fingerprint_lines, part_of
from dashboard.tenancy.actors import ActorRequest, display_names, signed_in
from harnessweaver.contract.base import Json, JsonObject

PAGE_SIZE = 50


@signed_in
@require_safe
def trail(request: ActorRequest) -> HttpResponse:
    tenant = chain_for(request.actor, request.GET.get("chain"))
    form = SearchForm(request.GET)
    entries = list(form.matching(tenant).order_by("-seq")[: PAGE_SIZE + 1])
    people = (name for entry in entries for name in (entry.actor, entry.target))
    names = display_names(tenant, filter(None, people))
    context = {
        "form": form,
        "chain": tenant,
        "is_installation": tenant == INSTALLATION,
        "rows": [_row(entry, names) for entry in entries[:PAGE_SIZE]],
        "older": entries[PAGE_SIZE - 1].seq if len(entries) > PAGE_SIZE else None,
        "head": stored_head(tenant),
    }
    return render(request, "audit/trail.html", context)


@signed_in
@require_safe
def export(request: ActorRequest, file_format: str) -> StreamingHttpResponse:
    tenant = chain_for(request.actor, request.GET.get("chain"))
    if file_format not in CONTENT_TYPES:
        raise Http404
    return download(tenant, SearchForm(request.GET), file_format)


@signed_in
@require_safe
def export_side_effects(request: ActorRequest, file_format: str) -> StreamingHttpResponse:
    if file_format not in CONTENT_TYPES:
        raise Http404
    return download_side_effects(request.actor, SearchForm(request.GET), file_format)


@signed_in
@require_POST
def verify(request: ActorRequest) -> HttpResponse:
    tenant = chain_for(request.actor, request.POST.get("chain"))
    verdict = verify_stored(tenant)
    if verdict.problem:
        messages.error(request, f"The chain is broken. {verdict.problem}")
    else:
        messages.success(request, f"The chain is intact, up to entry {verdict.head.seq:,}.")
    return redirect(reverse("audit", query={"chain": tenant}))


def _row(entry: Entry, names: dict[str, str]) -> dict[str, object]:
    details = details_of(entry.details)
    at = None
    with suppress(ValueError):
        at = datetime.fromisoformat(entry.at)
    if entry.action == ERASURE and isinstance(details, dict):
        details = {"entries_changed": len(details.get("erased", ()))}
    if entry.action.startswith("approval.") and isinstance(details, dict):
        details = _readable_answer(details)
    is_person = entry.action.startswith(("principal.", "account.", "tenant.entered"))
    return {
        "entry": entry,
        "at": at,
        "by": names.get(entry.actor or ""),
        "action": entry.action.replace(".", " ").replace("_", " ").capitalize(),
        "about": names.get(entry.target or "") if is_person else _about(entry, details),
        "details": details,
    }


def _readable_answer(details: JsonObject) -> JsonObject:
    """With its amounts as the approver read them, and its short lists on a line each."""
    shown, amounts = dict(details), part_of(details, "amounts")
    shown.pop("amounts", None)
    for side in ("before", "after"):
        if isinstance(shown.get(side), dict):
            own = side if details.get("decision") == "edit" else "before"
            shown[side] = shown[side] | part_of(amounts, own)
    for name in ("changed", "stages"):
        if isinstance(shown.get(name), list):
            shown[name] = ", ".join(map(str, shown[name]))
    # A row that was tampered with may hold anything, and is then shown as it is.
    with suppress(AttributeError, KeyError, TypeError):
        shown["fingerprints"] = {k: fingerprint_lines(v) for k, v in shown["fingerprints"].items()}
    return shown


def _about(entry: Entry, details: Json) -> str | None:
    """The entry's target. A request's id says little, so its decision and tool are added."""
    if not entry.action.startswith("approval.") or not isinstance(details, dict):
        return entry.target
    parts = (details.get("decision"), details.get("tool"), entry.target)
    return " · ".join(str(part) for part in parts if part)
