import itertools
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.approvals import services
from dashboard.approvals.models import Request
from dashboard.approvals.views.inbox import ROWS
from dashboard.approvals.waiting import WaitingCounts, waiting_for, waits_for
from harnessweaver.contract.requests import Requirement
from harnessweaver.contract.tools import ToolInfo
from harnessweaver.errors import ValidationFailed
from tests.support.people import make_person, outsider, owner, teammate
from tests.support.stored import NOW, a_request, a_run, create, create_waiting, voted


def hold(store, requests):
    async_to_sync(create_waiting)(store, a_run(), *requests)


def changed(stored, **fields):
    return stored.model_copy(update={"request": stored.request.model_copy(update=fields)})


def every_page(actor, **options):
    ids, after = [], None
    while True:
        page = services.list_requests(actor, after=after, limit=2, **options)
        ids += [row.pk for row in page.items]
        if (after := page.next) is None:
            return ids


def test_the_most_urgent_comes_first_across_pages(store, fiona):
    soon, later = NOW + timedelta(hours=1), NOW + timedelta(days=9)
    ordered = [
        changed(a_request("unknown"), kind="unknown_outcome"),
        changed(a_request("critical", expires_at=later), tool=ToolInfo(name="t", risk="critical")),
        a_request("soon", expires_at=soon),
        a_request("later", expires_at=later),
        a_request("never"),
        changed(a_request("low", expires_at=soon), tool=ToolInfo(name="t", risk="low")),
    ]
    hold(store, ordered[::-1])
    assert every_page(fiona.actor, mine=True) == [each.request.approval_id for each in ordered]


def test_paging_loses_nothing_among_equals(store, fiona):
    ids = [f"apr_{number}" for number in (5, 1, 4, 2, 3)]
    hold(store, [a_request(approval_id) for approval_id in ids])
    assert every_page(fiona.actor, status="pending") == ids
    for approval_id in ids:
        async_to_sync(store.save_request)(voted(a_request(approval_id)))
    for status in (None, "closed", "approved"):
        assert every_page(fiona.actor, status=status) == sorted(ids, reverse=True)
    assert every_page(fiona.actor, status="rejected") == []


def test_a_cursor_from_elsewhere_is_refused(store):
    hold(store, [a_request()])
    for cursor in ("apr_1", "nonsense", "\0"):
        with pytest.raises(ValidationFailed):
            services.list_requests(outsider().actor, after=cursor)
    assert outsider().client().get("/approvals/?after=apr_1").status_code == 400


def test_the_list_the_count_and_the_engine_agree_on_who_may_answer(store):
    requests = []
    for number, (role, quorum, task, by, allow_self, vote, escalated) in enumerate(
        itertools.product(
            (None, "finance", "Finance"),
            (1, 2),
            ("refund", None),
            ("fin", "FIN"),
            *[(False, True)] * 3,
        )
    ):
        stored = a_request(
            f"apr_{number}",
            requirements=(
                Requirement(source="rule", reason="why", role=role, quorum=quorum + vote),
            ),
            task=task,
            requested_by=by,
            allow_self=allow_self,
            escalated=escalated,
            escalate_to="fin",
        )
        requests.append(voted(stored, "olivia", "pending") if vote else stored)
    hold(store, requests)
    people = [
        owner(),
        make_person("fin", roles=["finance"], allow=["approve:ref*"]),
        make_person("cleo", roles=["fin"], allow=["approve"]),
        make_person("nia", allow=["approve"]),
    ]
    rows, counts = list(Request.objects.all()), WaitingCounts("acme")
    for actor in (person.actor for person in people):
        expected = {row.pk for row in rows if services.refusal(actor, row.stored()) is None}
        assert 0 < len(expected) < len(rows)
        assert set(waiting_for(actor).values_list("pk", flat=True)) == expected
        assert {row.pk for row in rows if waits_for(actor, row)} == expected
        assert counts.count_for(actor) == len(expected)


def test_people_without_a_grant_see_only_their_own_requests(store):
    hold(store, [a_request("own", requested_by="theo"), a_request("other")])
    assert every_page(teammate().actor) == ["own"]
    assert every_page(outsider().actor) == []


@pytest.mark.parametrize(
    ("path", "queries"),
    [("", 10), ("?show=open", 10), ("?after=apr_0", 11), ("apr_0/", 14)],
)
def test_a_page_takes_as_many_queries_for_a_long_inbox_as_for_a_short_one(
    store, fiona, path, queries
):
    client = fiona.client()
    for start, end in ((0, 3), (3, 130)):
        run_id = f"run_{start}"
        requests = [a_request(f"apr_{n}", run_id, requested_by=f"p{n}") for n in range(start, end)]
        async_to_sync(create_waiting)(store, a_run(run_id), *requests)
        with CaptureQueriesContext(connection) as captured:
            page = client.get(f"/approvals/{path}")
        assert (page.status_code, len(captured)) == (200, queries)
        assert f'data-inbox-count="{end}"' in page.text
        assert page.text.count('<li class="request"') <= ROWS


def test_a_banner_says_when_runs_are_queued_and_no_worker_is_alive(store, fiona):
    assert "no worker" not in fiona.client().get("/approvals/").text
    async_to_sync(create)(store, a_run(), "pending", release=True)
    assert "1 run is queued, and no worker is alive" in fiona.client().get("/approvals/").text
    assert "no worker" not in outsider().client().get("/approvals/").text


def test_a_live_refresh_leaves_messages_for_the_next_page(store, fiona):
    client = fiona.client()
    client.get("/approvals/several/")
    assert "Select up to" not in client.get("/approvals/", headers={"X-Live": "1"}).text
    assert "Select up to" in client.get("/approvals/").text
