"""Takes a person out of a chain without breaking it."""

import json
from collections.abc import Collection

from django.db import transaction

from dashboard.audit.chain import ERASURE, Link
from dashboard.audit.models import Chain, Entry
from dashboard.audit.reading import links_of
from dashboard.audit.trail import record
from harnessweaver.support.jsonsafe import strings_in


@transaction.atomic
def erase_from_chain(
    tenant: str, name: str, *, run_ids: Collection[str] = (), by: str, alias: str
) -> None:
    """Blank the fields that name the person or their runs, and append an entry that lists them.

    Verification accepts a blank only if such an entry accounts for it.
    """
    list(Chain.objects.filter(tenant=tenant).select_for_update())
    erased = {}
    entries = Entry.objects.filter(tenant=tenant)
    for link in links_of(entries):
        if fields := _personal_fields(link, name, run_ids):
            blanked = link.without(fields)
            entries.filter(seq=link.seq).update(seals=blanked.seals, **dict.fromkeys(fields))
            erased[link.seq] = fields
    record(tenant, by, ERASURE, alias, {"erased": erased})


def _personal_fields(link: Link, name: str, run_ids: Collection[str]) -> list[str]:
    fields = ["actor"] if link.actor == name else []
    if link.action == ERASURE:
        return fields
    mentioned = set(strings_in(json.loads(link.details or "null")))
    # A grant or a limit is called by a sentence that has its holder's id in it.
    if name in (link.target or "").split():
        fields.append("target")
    if link.details is not None and (
        fields or name in mentioned or any(text in run_ids for text in mentioned)
    ):
        fields.append("details")
    return fields
