import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from dashboard.knowledge import memories
from dashboard.knowledge.models import Document, MemoryEntry
from tests.support.forms import fields_of
from tests.support.people import make_person, outsider, owner, teammate

TEXT = "# Café refunds\n\nThey take five days – no more.\n"

pytestmark = pytest.mark.django_db


def page(model, action, *args):
    return reverse(f"admin:knowledge_{model}_{action}", args=args)


def upload(data, name="policy.md", by=owner, **fields):
    form = {"collection": "default", "upload": SimpleUploadedFile(name, data), **fields}
    return by().client().post(page("document", "add"), form)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_upload_reads_the_same_however_it_was_saved(encoding):
    upload(TEXT.replace("\n", "\r\n").encode(encoding), roles="finance")
    document = Document.objects.get(tenant="acme")
    assert (document.title, document.slug, document.body) == (
        "Café refunds",
        "cafe-refunds",
        TEXT.strip(),
    )
    assert document.roles == ["finance"]
    assert document.passages.get().text == "They take five days – no more."


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("policy.pdf", b"%PDF-1.7", "not a .txt or .md file"),
        ("policy.txt", b"PK\x03\x04\x00\x00\x00\x00\x81", "not a text file"),
        ("policy.txt", b"\xef\xbb\xbf \r\n", "holds no text"),
        ("policy.txt", b"x" * 1_100_000, "the limit is 1 MB"),
        ("規則.txt", b"text", "a slug"),
    ],
    ids=range(5),
)
def test_a_bad_upload_is_refused_with_its_cause(name, data, cause):
    assert cause in upload(data, name).text
    assert not Document.objects.exists()


def test_a_slug_is_unique_within_a_tenant():
    assert upload(b"One").status_code == upload(b"Two", by=outsider).status_code == 302
    assert "Another document has this slug" in upload(b"Three").text


def test_an_edit_keeps_the_acl_that_the_form_shows():
    make_person("hana", roles=["hr"])
    upload(b"One", title="<b>Bold</b>", roles=["finance", "hr"])
    client, change = owner().client(), page("document", "change", Document.objects.get().pk)
    assert fields_of(client.get(change))["roles"] == ["finance", "hr"]
    listing = client.get(page("document", "changelist")).text
    assert "role finance, role hr" in listing
    assert "<b>Bold" not in listing
    form = {"title": "T", "slug": "t", "collection": "default", "body": "Two\r\n2", "roles": "hr"}
    client.post(change, form)
    document = Document.objects.get()
    assert (document.passages.get().text, document.roles) == ("Two\n2", ["hr"])


def test_only_the_tenants_administrators_reach_its_rows():
    upload(b"One", title="Ours")
    memories.put(("acme", "theo", "t"), "Ours", 1, None)
    for model in (Document, MemoryEntry):
        name, form = model._meta.model_name, {"post": "yes"}
        listing, delete = page(name, "changelist"), page(name, "delete", model.objects.get().pk)
        assert "Ours" in owner().client().get(listing).text
        assert "Ours" not in outsider().client().get(listing).text
        assert teammate().client().get(listing).status_code == 403
        outsider().client().post(delete, form)
        assert model.objects.exists()
        owner().client().post(delete, form)
        assert not model.objects.exists()
