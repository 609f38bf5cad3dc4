"""Takes a person out of a chain without breaking it."""

from collections.abc import Callable, Collection

from django.db import transaction

from dashboard.audit.chain import ERASURE, Link
from dashboard.audit.exports import details_of
from dashboard.audit.models import Chain, Entry
from dashboard.audit.reading import links_of
from dashboard.audit.trail import record
from harnessweaver.contract.base import Json, JsonObject


@transaction.atomic
def erase_from_chain(
    tenant: str, name: str, *, run_ids: Collection[str] = (), by: str, alias: str
) -> None:
    """Blank the fields that name the person or their runs, and append an entry that lists them.

    Verification accepts a blank only if such an entry accounts for it.
    """
    _blank(tenant, lambda link: _personal_fields(link, name, run_ids), by=by, alias=alias)


@transaction.atomic
def erase_end_user_from_chain(
    tenant: str, end_user: str, principal: str | None, run_ids: Collection[str], *, by: str
) -> int:
    """Blank the details of the entries about their runs, pruned ones too, and say how many."""

    def fields_of(link: Link) -> list[str]:
        details = details_of(link.details)
        if link.action == ERASURE or not isinstance(details, dict):
            return []
        is_of_principal = not principal or details.get("requested_by") == principal
        is_named = details.get("end_user") == end_user and is_of_principal
        return ["details"] if is_named or _is_in(run_ids, link, details) else []

    return _blank(tenant, fields_of, by=by, alias="an end user")


def _is_in(run_ids: Collection[str], link: Link, details: JsonObject) -> bool:
    return link.target in run_ids or str(details.get("run_id")) in run_ids


def _blank(tenant: str, fields_of: Callable[[Link], list[str]], *, by: str, alias: str) -> int:
    list(Chain.objects.filter(tenant=tenant).select_for_update())
    erased = {}
    entries = Entry.objects.filter(tenant=tenant)
    for link in links_of(entries):
        if fields := fields_of(link):
            blanked = link.without(fields)
            entries.filter(seq=link.seq).update(seals=blanked.seals, **dict.fromkeys(fields))
            erased[link.seq] = fields
    record(tenant, by, ERASURE, alias, {"erased": erased})
    return len(erased)


def _personal_fields(link: Link, name: str, run_ids: Collection[str]) -> list[str]:
    """The fields that name the person.

    An id counts only in a place that holds ids, or erasing a principal called "approve" would blank
    every answer.
    """
    fields = ["actor"] if link.actor == name else []
    if link.action == ERASURE:
        return fields
    if _is_about(link, name):
        fields.append("target")
    details = details_of(link.details)
    if isinstance(details, dict):
        in_their_run = _is_in(run_ids, link, details)
        parts = (details, details.get("before"), details.get("after"))
        if fields or in_their_run or any(_names(part, name) for part in parts):
            fields.append("details")
    return fields


def _is_about(link: Link, name: str) -> bool:
    """A grant or a limit is known by its label, which is all that older, sealed entries have."""
    target = link.target or ""
    match link.action.partition(".")[0]:
        case "grant":
            return target.startswith(f"{name} may ")
        case "spend_limit":
            return target.endswith(f" limit for {name}")
        case subject:
            is_personal = subject in ("principal", "account") or link.action == "tenant.entered"
            return is_personal and target == name


def _names(part: Json, name: str) -> bool:
    if not isinstance(part, dict):
        return False
    listed = part["principals"] if isinstance(part.get("principals"), list) else []
    return name in (part.get("principal"), part.get("requested_by"), *listed)
