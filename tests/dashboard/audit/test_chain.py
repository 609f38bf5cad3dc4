import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
from asgiref.sync import async_to_sync
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.db.models import F
from django.urls import reverse

from dashboard.audit import reading
from dashboard.audit.erasure import erase_from_chain
from dashboard.audit.models import Chain, Entry
from dashboard.audit.trail import record
from dashboard.audit.verification import stored_head, verify_stored
from dashboard.audit_viewer import views
from dashboard.core.drivers import CursorDriver
from tests.support.people import outsider, owner, superuser

pytestmark = pytest.mark.django_db

ODD = {"text": "nul \0, half \ud800, \u2028, é, 🙂", "numbers": [1.0, 1e300, 2**70, float("nan")]}


def fill(tenant="t", count=5):
    for number in range(1, count + 1):
        record(tenant, f"person{number}", "thing.done", f"thing{number}", {"n": number, **ODD})


def audit(*arguments):
    """The exit code and what is printed."""
    printed = io.StringIO()
    try:
        call_command("audit", *map(str, arguments), stdout=printed)
    except SystemExit as stop:
        return stop.code, printed.getvalue()
    return 0, printed.getvalue()


def entry(seq):
    return Entry.objects.filter(tenant="t", seq=seq)


def swap_two_and_three():
    for old, new in ((2, 99), (3, 2), (99, 3)):
        entry(old).update(seq=new)


def blank_without_erasing():
    [link] = reading.links_of(entry(3))
    entry(3).update(actor=None, seals=link.without(["actor"]).seals)


def test_each_tenant_has_a_chain_of_its_own(monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_SIZE", 2)
    fill("a", 5), fill("b", 2)
    code, printed = audit("verify")
    assert code == 0
    assert [line.split()[-1] for line in printed.splitlines()] == [
        str(stored_head(t)) for t in "ab"
    ]


def test_an_entry_costs_three_statements():
    with patch.object(CursorDriver, "send", autospec=True, side_effect=CursorDriver.send) as send:
        fill(count=1)

    assert send.call_count == 3


@pytest.mark.parametrize(
    ("tamper", "finding"),
    [
        *(
            (lambda column=column: entry(3).update(**{column: "x"}), "Entry 3 was altered")
            for column in ("at", "action", "actor", "target", "details", "seals", "hash")
        ),
        (lambda: entry(3).update(actor=F("target"), target=F("actor")), "Entry 3 was altered"),
        (lambda: entry(3).update(details=None), "Entry 3 was altered"),
        (lambda: entry(1).delete(), "Entry 1 was removed"),
        (lambda: entry(3).delete(), "Entry 3 was removed"),
        (lambda: entry(5).delete(), "ends at entry 4, and once reached entry 5"),
        (swap_two_and_three, "Entry 2 was altered or moved"),
        (blank_without_erasing, "Entry 3 has lost its actor"),
    ],
)
def test_tampering_is_found(tamper, finding):
    fill()
    tamper()
    code, printed = audit("verify")
    assert code == 1
    assert finding in printed


def test_only_an_earlier_head_shows_a_chain_that_was_cut_off_or_rebuilt():
    fill()
    head = stored_head("t")
    fill()
    assert audit("verify", "--head", head)[0] == 0
    Entry.objects.all().delete(), Chain.objects.all().delete()
    assert "ends at entry 0" in audit("verify", "--head", head)[1]
    fill(count=6)
    assert audit("verify")[0] == 0
    assert "was rewritten" in audit("verify", "--head", head)[1]


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda lines: lines, "intact up to entry 6"),
        (
            lambda lines: [json.dumps(json.loads(line), indent=None) + "\r" for line in lines],
            "intact",
        ),
        (
            lambda lines: [line.replace('"n": 4', '"n": 40') for line in lines],
            "Entry 4 was altered",
        ),
        (lambda lines: lines[:2] + lines[3:], "Entry 3 was removed"),
        (lambda lines: [lines[0], lines[2], lines[1], *lines[3:]], "Entry 2 was removed or moved"),
        (lambda lines: lines[:-1], "once reached entry 6"),
        (lambda lines: [*lines[:-1], lines[-1][:40]], "Line 6 is not an entry"),
    ],
)
def test_an_export_is_verified_without_the_database(tmp_path, change, finding):
    fill()
    erase_from_chain("t", "person2", by="admin", alias="erased:1")
    head, path = stored_head("t"), tmp_path / "audit.jsonl"
    path.write_text("\n".join(change(audit("export", "t")[1].splitlines())))
    Entry.objects.all().delete()
    code, printed = audit("verify", path, "--head", head)
    assert finding in printed
    assert code == (0 if "intact" in finding else 1)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_an_export_that_powershell_saved_is_verified(tmp_path, encoding):
    fill()
    (tmp_path / "export").write_text(audit("export", "t")[1], encoding, newline="\r\n")
    assert "intact up to entry 5" in audit("verify", tmp_path / "export")[1]


def test_what_cannot_be_checked_is_never_called_intact(tmp_path):
    fill()
    for text, message in (
        (audit("export", "t", "--format", "csv")[1], "Only a JSONL"),
        ("", "empty"),
    ):
        (tmp_path / "export").write_text(text)
        with pytest.raises(CommandError, match=message):
            audit("verify", tmp_path / "export")
    with pytest.raises(CommandError, match="can't be read"):
        audit("verify", tmp_path / "missing")
    with pytest.raises(CommandError, match="Nothing is recorded for 'other'"):
        audit("verify", "--tenant", "other")


def test_erasing_keeps_earlier_heads_and_spares_words_that_only_look_like_the_id():
    record("t", "fay", "approval.answered", "apr_1", {"decision": "approve", "requested_by": "ann"})
    record("t", "fay", "grant.created", "role lead may approve *")
    head = stored_head("t")
    erase_from_chain("t", "approve", by="fay", alias="erased:1")
    assert [link.erased_fields() for link in reading.links_of(Entry.objects.all())] == [[]] * 3
    erase_from_chain("t", "ann", by="fay", alias="erased:2")
    assert entry(1).values_list("actor", "details").get() == ("fay", None)
    erase_from_chain("t", "fay", by="max", alias="erased:3")
    assert not Entry.objects.filter(actor="fay").exists()
    assert verify_stored("t", [head]).problem is None


@pytest.mark.django_db(transaction=True)
def test_writers_that_race_or_roll_back_leave_one_unbroken_chain():
    def write(worker):
        try:
            for number in range(10):
                with transaction.atomic():
                    record("t", str(worker), "thing.done", str(number))
                    transaction.set_rollback(number % 2 == 1)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    verdict = verify_stored("t")
    assert (verdict.problem, verdict.head.seq) == (None, 20)


def found(client, **query):
    return [row["entry"].target for row in client.get(reverse("audit"), query).context["rows"]]


def download(client, file_format, **query):
    async def read(response):
        return b"".join([chunk async for chunk in response]).decode("utf-8-sig")

    return async_to_sync(read)(client.get(reverse("audit-export", args=[file_format]), query))


def test_the_page_finds_changes_to_triggers():
    client = owner().client()
    record("acme", "olivia", "trigger.created", "nightly", {})
    assert found(client, subject="trigger") == ["nightly"]


def test_the_page_searches_and_pages(monkeypatch):
    monkeypatch.setattr(views, "PAGE_SIZE", 2)
    client = owner().client()
    fill("acme")
    today = Entry.objects.latest("seq").at[:10]
    older = client.get(reverse("audit")).context["older"]
    assert found(client, before=older) == ["thing3", "thing2"]
    assert found(client, q="THING4") == found(client, actor="person4") == ["thing4"]
    assert found(client, subject="account", since=today, until=today) == ["olivia"]
    assert (
        found(client, until="2001-01-01")
        == found(client, since="soon")
        == found(client, q="%")
        == []
    )


def test_other_chains_are_out_of_reach():
    client = owner().client()
    outsider()
    for chain in ("globex", "*"):
        for page in (reverse("audit"), reverse("audit-export", args=["csv"])):
            assert client.get(page, {"chain": chain}).status_code == 404
        assert client.post(reverse("audit-verify"), {"chain": chain}).status_code == 404
    assert "otto" in found(superuser().client(), chain="*")


def test_text_stays_text_on_the_page_and_in_a_spreadsheet():
    client = owner().client()
    record("acme", "=1+1", "thing.done", "@SUM(A1)", {"reason": "<img src=x>\u202e"})
    page = client.get(reverse("audit")).text
    assert "<img src=x>" not in page
    assert "\u202e" not in page
    [row] = csv.DictReader(io.StringIO(download(client, "csv", q="SUM")))
    assert (row["actor"], row["target"]) == ("'=1+1", "'@SUM(A1)")


def test_the_browser_exports_and_verifies_the_same_chain():
    client = owner().client()
    fill("acme")
    assert download(client, "jsonl") == audit("export", "acme")[1]
    assert "chain is intact" in client.post(reverse("audit-verify"), follow=True).text
    Entry.objects.filter(seq=2).update(at="never", details="{")
    assert "Entry 2 was altered" in client.post(reverse("audit-verify"), follow=True).text
