"""Finding entries, for administrators and auditors."""

from datetime import date
from typing import Any, Self

from django import forms
from django.db.models import Q, QuerySet

from dashboard.audit.exports import details_of
from dashboard.audit.fingerprints import fingerprint_key
from dashboard.audit.models import Entry
from dashboard.audit.trail import INSTALLATION
from dashboard.tenancy.access import Action, Actor, require
from dashboard.tenancy.actors import ids_named
from harnessweaver.contract.errors import NotFound, ValidationFailed
from harnessweaver.support.masking import fingerprint

_SUBJECTS = [
    ("", "Anything"),
    ("approval", "Answers"),
    ("account", "Sign-ins and accounts"),
    ("key", "API keys"),
    ("grant", "Grants"),
    ("principal", "Principals"),
    ("role", "Roles"),
    ("document", "Documents"),
    ("profile", "Profiles"),
    ("pause", "Pauses"),
    ("spend_limit", "Spend limits"),
    ("trigger", "Triggers"),
    ("run", "Runs"),
    ("escalation", "Escalations"),
    ("tenant", "Tenants and visits"),
    ("person", "Erasures"),
]


def chain_for(actor: Actor, wanted: str | None) -> str:
    """The actor's own tenant, or for a superuser the installation."""
    if not actor.is_admin:
        require(actor, Action.AUDIT, None)
    if wanted == INSTALLATION and actor.is_superuser:
        return INSTALLATION
    if wanted and wanted != actor.tenant:
        raise NotFound("This tenant has no such audit trail.")
    return actor.tenant


def _day_field(label: str) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


class SearchForm(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=200, widget=forms.SearchInput)
    subject = forms.ChoiceField(label="About", required=False, choices=_SUBJECTS)
    actor = forms.CharField(label="By", required=False, max_length=200)
    target = forms.CharField(required=False, max_length=500, widget=forms.HiddenInput)
    row = forms.CharField(required=False, max_length=100, widget=forms.HiddenInput)
    since = _day_field("From (UTC)")
    until = _day_field("To (UTC)")
    before = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def checked(self) -> Self:
        """Raise the form's errors as ValidationFailed, for callers that don't render the form."""
        if self.is_valid():
            return self
        errors = [{"path": [name], "message": str(said[0])} for name, said in self.errors.items()]
        raise ValidationFailed(
            f"The search has mistakes in: {', '.join(self.errors)}.", errors=errors
        )

    def matching(self, tenant: str) -> QuerySet[Entry]:
        """An invalid form matches nothing, since dropping a filter would match too much."""
        if not self.is_valid():
            return Entry.objects.none()
        wanted = {name: value for name, value in self.cleaned_data.items() if value}
        entries = Entry.objects.filter(tenant=tenant)
        if row := wanted.pop("row", None):
            entries = _history(entries, row, wanted.pop("target", ""))
        if by := wanted.pop("actor", None):
            entries = entries.filter(actor__in=ids_named(tenant, by))
        if text := wanted.pop("q", None):
            # An account is on record only as a fingerprint, which its full number finds.
            keyed = fingerprint(fingerprint_key(), tenant, text)
            entries = entries.filter(_condition("q", text) | Q(details__contains=keyed))
        return entries.filter(*(_condition(name, value) for name, value in wanted.items()))


def _history(entries: QuerySet[Entry], row: str, target: str) -> QuerySet[Entry]:
    """The entries about one row, such as `grant:7`, whatever it was called at the time.

    Entries that name no row, as those of the first release don't, are found by their target.
    """
    entries = entries.filter(action__startswith=f"{row.partition(':')[0]}.")
    names_it = Q(details__endswith=f'"row": "{row}"}}')
    changes = map(details_of, entries.filter(names_it).values_list("details", flat=True))
    targets = {target, *(each.get("formerly") for each in changes if isinstance(each, dict))}
    return entries.filter(names_it | (Q(target__in=targets) & ~Q(details__contains='"row": "')))


def _condition(name: str, value: Any) -> Q:
    match name, value:
        case "q", str():
            columns = ("actor", "action", "target", "details")
            return Q(*((f"{column}__icontains", value) for column in columns), _connector=Q.OR)
        case "subject", str():
            return Q(action__startswith=f"{value}.")
        case "since", date():
            return Q(at__gte=f"{value}T00")
        case "until", date():
            return Q(at__lt=f"{value}T24")
        case "before", int():
            return Q(seq__lt=value)
        case _:
            return Q((name, value))
