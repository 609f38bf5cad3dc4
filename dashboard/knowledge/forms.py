"""The admin's form for a document, typed in or uploaded."""

from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any, cast

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.utils.text import slugify
from unfold.widgets import (
    UnfoldAdminCheckboxSelectMultipleWidget,
    UnfoldAdminFileFieldWidget,
    UnfoldAdminTextareaWidget,
)

from dashboard.knowledge.models import Document
from dashboard.knowledge.passages import first_heading
from dashboard.tenancy.models import ERASED_PREFIX, Principal, Role
from dashboard.tenancy.stale_forms import StaleAwareForm
from harnessweaver.errors import SpecError
from harnessweaver.support.textfiles import check_size, decode_text

_SUFFIXES = (".txt", ".text", ".md", ".markdown")


class NamesField(forms.MultipleChoiceField):
    """Chooses among the tenant's roles or principals, which a document keeps by name."""

    widget = UnfoldAdminCheckboxSelectMultipleWidget

    def offer(self, labels: Mapping[str, str], chosen: Iterable[str]) -> None:
        # A name that matches nobody stays a choice, since dropping the last one would open the
        # document to everyone.
        unknown = {name: f"{name} (matches nobody)" for name in chosen if name not in labels}
        self.choices = list({**unknown, **labels}.items())


class DocumentForm(StaleAwareForm):
    """`tenant` is set by the admin, for each request."""

    tenant: str
    _uploaded_title = ""
    upload = forms.FileField(
        required=False,
        widget=UnfoldAdminFileFieldWidget(attrs={"accept": ",".join(_SUFFIXES)}),
        help_text="A text or Markdown file of up to 1 MB. It replaces the text below.",
    )
    roles = NamesField(
        required=False, help_text="With no roles and no principals, the whole tenant may see it."
    )
    principals = NamesField(required=False, help_text="They may see it, whatever their roles.")

    class Meta:
        model = Document
        fields = ("title", "slug", "collection", "body", "roles", "principals")
        widgets = {"body": UnfoldAdminTextareaWidget(attrs={"rows": 18})}
        help_texts = {"title": "Left blank, it is the first heading or the file's name."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for derived in ("title", "slug", "body"):
            self.fields[derived].required = False
        self.fields["collection"].widget.attrs |= {"list": "collections", "autocomplete": "off"}
        roles = Role.objects.filter(tenant__slug=self.tenant)
        people = Principal.objects.filter(tenant__slug=self.tenant)
        people = people.exclude(name__startswith=ERASED_PREFIX)
        for name, labels in (
            ("roles", {role.name: role.name for role in roles}),
            ("principals", {person.name: person.label for person in people}),
        ):
            cast(NamesField, self.fields[name]).offer(labels, getattr(self.instance, name))

    def clean_upload(self) -> str | None:
        upload: UploadedFile[bytes] | None = self.cleaned_data["upload"]
        if upload is None:
            return None
        name = upload.name or "The file"
        if PurePath(name).suffix.lower() not in (*_SUFFIXES, ""):
            raise forms.ValidationError(f"{name} is not a .txt or .md file. Save it as one.")
        try:
            check_size(upload.size or 0, name)
            text = decode_text(upload.read(), name).rstrip("\x1a").strip()
        except SpecError as error:
            raise forms.ValidationError(error.message) from None
        if not text:
            raise forms.ValidationError(f"{name} holds no text.")
        # A browser forgets the chosen file if the form comes back, so its text goes in the form.
        self.show("body", text)
        self._uploaded_title = (first_heading(text) or PurePath(name).stem)[:200]
        self.show("title", self["title"].data or self._uploaded_title)
        return text

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        super().clean()
        if self.errors:
            return data
        data["body"] = data["upload"] or data["body"]
        data["title"] = data["title"] or self._uploaded_title or first_heading(data["body"]) or ""
        data["slug"] = data["slug"] or slugify(data["title"])[:80]
        if not data["body"]:
            self.add_error("body", "Write the text here, or upload a file.")
        elif not data["title"]:
            self.add_error("title", "Give the document a title.")
        elif not data["slug"]:
            self.add_error("slug", "Give the document a slug of Latin letters, digits and hyphens.")
        return data
