"""The admin's form for a document, typed in or uploaded."""

from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.utils.text import slugify
from unfold.widgets import UnfoldAdminFileFieldWidget, UnfoldAdminTextareaWidget

from dashboard.knowledge.models import Document
from dashboard.knowledge.passages import first_heading
from harnessweaver.errors import SpecError
from harnessweaver.support.jsonsafe import clean_text
from harnessweaver.support.textfiles import check_size, decode_text

if TYPE_CHECKING:
    _ModelForm = forms.ModelForm[Document]
else:
    _ModelForm = forms.ModelForm

_SUFFIXES = (".txt", ".text", ".md", ".markdown")


class NamesField(forms.Field):
    """A list, one name to a line, since a name may hold commas and spaces."""

    def __init__(self, help_text: str) -> None:
        widget = UnfoldAdminTextareaWidget(attrs={"rows": 3})
        super().__init__(required=False, widget=widget, help_text=f"One to a line. {help_text}")

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[str]:
        lines = clean_text(value or "").split("\n")
        return list(dict.fromkeys(filter(None, map(str.strip, lines))))


class DocumentForm(_ModelForm):
    upload = forms.FileField(
        required=False,
        widget=UnfoldAdminFileFieldWidget(attrs={"accept": ",".join(_SUFFIXES)}),
        help_text="A text or Markdown file of up to 1 MB. It replaces the text below.",
    )
    roles = NamesField(help_text="With no roles and no principals, the whole tenant may see it.")
    principals = NamesField(help_text="Ids of those who may see it, whatever their roles.")

    class Meta:
        model = Document
        fields = ("title", "slug", "collection", "body", "roles", "principals")
        widgets = {"body": UnfoldAdminTextareaWidget(attrs={"rows": 18})}
        help_texts = {"title": "Left blank, it is the first heading or the file's name."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for derived in ("title", "slug", "body"):
            self.fields[derived].required = False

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
        return text

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        super().clean()
        if self.errors:
            return data
        data["body"] = data["upload"] or data["body"]
        file_name = PurePath(str(self.files["upload"])).stem if data["upload"] else ""
        data["title"] = (data["title"] or first_heading(data["body"]) or file_name)[:200]
        data["slug"] = data["slug"] or slugify(data["title"])[:80]
        if not data["body"]:
            self.add_error("body", "Write the text here, or upload a file.")
        elif not data["title"]:
            self.add_error("title", "Give the document a title.")
        elif not data["slug"]:
            self.add_error("slug", "Give the document a slug of Latin letters, digits and hyphens.")
        return data
