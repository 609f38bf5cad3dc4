from decimal import Decimal

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.urls import reverse
from django.utils import timezone

import harnessweaver as hw
from dashboard.audit.verification import stored_head, verify_stored
from dashboard.core.database import in_database
from dashboard.governance.models import SpendLimit
from dashboard.governance.spend import reserve, settle
from dashboard.governance.usage import read_usage
from dashboard.knowledge import memories
from dashboard.knowledge.models import Document
from dashboard.tenancy.enrolment import add_principal
from dashboard.tenancy.erasure import erase
from harnessweaver.contract.governance import SpendHold
from harnessweaver.engine import read_result
from harnessweaver.errors import ValidationFailed
from harnessweaver.testing import tool_call
from tests.support.desk import Desk
from tests.support.people import make_person, outsider, owner

# In the person's id, name, attributes, and everything that they wrote.
CANARY = "canary"
THEM = hw.Principal(id=CANARY, roles=("finance",), attrs={"badge": f"{CANARY}-7"})


def tables_with_the_canary():
    return [
        model._meta.label
        for model in apps.get_models()
        if model._meta.managed and CANARY in str(list(model._base_manager.values())).lower()
    ]


def enrol():
    person = make_person(
        CANARY, roles=["finance"], allow=["run"], attrs=THEM.attrs, display_name="Ms Canary"
    )
    person.key(), person.client()
    return person


def refund_desk(store):
    call = tool_call("refund", usd=500)
    return Desk(call, "Done.", store=store, state={"record": True})


async def test_nothing_of_an_erased_person_is_left_and_others_runs_still_read(store):
    def set_up():
        person = enrol()
        SpendLimit.objects.create(tenant=person.row.tenant, max_tokens=10**9)
        hold = SpendHold("hold", "run", "acme", CANARY, None, Decimal(3), 1, timezone.now())
        reserve(hold), settle(hold, None, 1)
        memories.put(("acme", CANARY, ""), "likes", "tea", None)
        Document.objects.create(tenant="acme", slug="pay", body="Private.", principals=[CANARY])
        return owner().actor, person.row.pk

    admin, pk = await in_database(set_up)
    desk = refund_desk(store)
    own = await desk.run(f"I am {CANARY}", principal=THEM, tenant="acme")
    with pytest.raises(ValidationFailed, match=own.run_id):
        await in_database(erase, admin, pk)
    await desk.answer(own, "edit", edited_args={"usd": 400, "note": CANARY})
    answered = []
    for decision in ("approve", "reject"):
        desk = refund_desk(store)
        waiting = await desk.run(tenant="acme")
        answered.append(await desk.answer(waiting, decision, by=THEM, reason=f"{CANARY}'s view"))
    head = await in_database(stored_head, "acme")
    assert len(await in_database(tables_with_the_canary)) >= 10

    alias = await in_database(erase, admin, pk)

    assert await in_database(tables_with_the_canary) == []
    for before in answered:
        after = await read_result(store, before.run_id)
        assert (after.status, len(after.trace)) == (before.status, len(before.trace))
        assert alias in after.model_dump_json()

    def check_the_rest():
        assert [verify_stored(chain, [head]).problem for chain in ("acme", "*")] == [None, None]
        assert read_usage("acme", timezone.now())[0].usd == 3
        assert not Document.objects.get().acl.allows("acme", admin.principal)

    await in_database(check_the_rest)


@pytest.mark.django_db
def test_erasing_needs_the_id_typed_and_spares_an_account_that_is_used_elsewhere():
    otto, olivia = outsider(), owner()
    guest, client = add_principal("acme", "guest", account=otto.user), olivia.client()
    page = reverse("principal-erase", args=[guest.pk])
    assert client.post(page, {"confirmation": "otto"}).status_code == 422
    assert client.post(page, {"confirmation": "guest"}).status_code == 302
    assert [str(row.tenant) for row in User.objects.get(username="otto").principals.all()] == [
        "globex"
    ]

    own = client.post(reverse("principal-erase", args=[olivia.row.pk]), {"confirmation": "olivia"})
    assert "erase yourself" in own.text
