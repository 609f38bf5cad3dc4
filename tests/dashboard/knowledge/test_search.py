from importlib import import_module
from types import SimpleNamespace

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

import harnessweaver as hw
from dashboard.core.database import in_database
from dashboard.knowledge.models import Document
from dashboard.knowledge.passages import LONGEST_PASSAGE, split_passages
from dashboard.knowledge.search import search
from harnessweaver.testing import harness_for_test
from tests.support.languages import FOUND, TEXTS

THEO = hw.Principal(id="theo")
POLICY = (
    "# Refunds\n\nA refund takes five days.\n\n## Gift cards\n\nThey are not refunded at the café."
)


def add(slug, body, tenant="acme", **fields):
    return Document.objects.create(tenant=tenant, slug=slug, title="Notes", body=body, **fields)


def ids(query, principal=THEO, tenant="acme", collection="default", limit=5):
    return [item.id for item in search(query, tenant, collection, principal, limit)]


def test_passages_follow_headings_but_not_comments_in_code():
    body = "Intro\n# A\n## B ##\n```\n# code\n```\n# C\nEnd"
    assert split_passages(body) == [("", "Intro"), ("A > B", "```\n# code\n```"), ("C", "End")]


@pytest.mark.parametrize("unit", ["A short sentence. ", "word ", "x", "Paragraph\n\n"])
def test_long_text_is_cut_at_natural_places_and_nothing_is_lost(unit):
    texts = [piece.text for piece in split_passages(unit * 2_000)]
    assert all(len(text) <= LONGEST_PASSAGE and text.endswith(unit.strip()) for text in texts)
    assert "".join("".join(texts).split()) == "".join((unit * 2_000).split())


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Can a gift card be refunded?", ["policy:2", "policy:1"]),
        ("CAFE", ["policy:2"]),
        ("返金について", ["japanese:1"]),
        ('"gift" NOT card* AND (x OR', ["policy:2"]),
        ("terms:gift & !card <-> ') --\\ \x00 \ud800", ["policy:2"]),
        ("NEAR(" + "gift " * 50_000, ["policy:2"]),
        ("unicorns", []),
        (' " * ', []),
    ],
    ids=range(8),
)
def test_a_query_is_just_text(db, query, expected):
    add("policy", POLICY)
    add("japanese", "返金は五日かかります。")
    assert ids(query) == expected


def test_only_the_audience_finds_a_document(db):
    add("open", "salary")
    add("finance", "salary", roles=["finance"])
    add("named", "salary", principals=["theo"], roles=["hr"])
    add("theirs", "salary", tenant="globex")
    add("archived", "salary", collection="archive")
    assert ids("salary") == ["open:1", "named:1"]
    assert ids("salary", hw.Principal(id="x", roles=("finance",))) == ["open:1", "finance:1"]
    assert ids("salary", hw.Principal(id="finance", roles=("theo", "Finance", ""))) == ["open:1"]
    assert ids("salary", tenant="globex") == ["theirs:1"]
    assert ids("salary", collection="archive") == ["archived:1"]


def test_hidden_and_common_passages_do_not_crowd_out_the_answer(db):
    add("hidden", "# Rule\nrefund parcel late voucher\n" * 300, roles=["finance"])
    for word in ("refund", "parcel", "late"):
        add(word, f"# Rule\n{word}\n" * 300)
    add("two", "refund parcel")
    add("rare", "voucher")
    assert ids("refund of a late parcel", limit=1) == ["two:1"]
    assert ids("refund voucher", limit=1) == ["rare:1"]
    assert len(ids("refund")) == 5


def test_changes_hold_at_once(db):
    document = add("policy", "vouchers")
    document.body = "coupons"
    document.save()
    assert (ids("vouchers"), ids("coupons")) == ([], ["policy:1"])
    document.roles = ["finance"]
    document.save()
    assert ids("coupons") == []
    document.delete()
    assert ids("coupons", hw.Principal(id="x", roles=("finance",))) == []


async def test_a_task_fetches_passages_that_carry_their_acl(transactional_db):
    await in_database(add, "policy", POLICY, principals=["theo"])
    spec = {"context": {"docs": {"use": "django.documents", "require_acl": True, "max_items": 1}}}
    async with harness_for_test(spec) as h, h.session(principal="theo", tenant="acme") as s:
        (item,) = await s.context("docs").fetch("gift cards")
    assert item.content == "Refunds > Gift cards\n\nThey are not refunded at the café."
    assert item.acl == hw.Acl(tenants=("acme",), principals=("theo",))


def test_words_are_found_as_each_language_writes_them(db):
    for name, text in TEXTS.items():
        add(name, text)
    assert {query: sorted(i.removesuffix(":1") for i in ids(query)) for query in FOUND} == FOUND


def test_the_migration_indexes_the_first_release_s_passages_again(db):
    passage = add("policy", "환불은 refundable काम", roles=["finance"]).passages.get()
    passage.terms = "note 환불은 refundabl क म " + passage.terms.split()[-1]
    passage.save()
    finance, queries = hw.Principal(id="x", roles=("finance",)), ("환불", "refundable", "काम")
    assert [ids(query, finance) for query in queries] == [[]] * 3
    apps = MigrationLoader(connection).project_state(("knowledge", "0001_initial")).apps
    migration = import_module("dashboard.knowledge.migrations.0002_reindex_passages")
    migration.reindex_passages(apps, SimpleNamespace(connection=connection))
    assert [ids(query, finance) for query in queries] == [["policy:1"]] * 3
    assert (ids("क", finance), ids("환불")) == ([], [])
