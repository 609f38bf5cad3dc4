"""What an administrator sets reaches runs on the real store."""

import pytest

from dashboard.core.database import in_database
from dashboard.governance import profiles, source
from dashboard.governance.pauses import lift, pause
from dashboard.runs.models import Run
from dashboard.server.maintenance import release_unpaused
from dashboard.tenancy.enrolment import add_principal
from dashboard.tenancy.models import Principal
from harnessweaver.testing import tool_call
from tests.support.desk import CLERK, Desk
from tests.support.people import owner


@pytest.fixture
def desk(store, monkeypatch):
    monkeypatch.setattr(source, "_REFRESH_SECONDS", 0)
    return Desk(tool_call("refund", usd=50), "Done.", store=store)


@pytest.mark.parametrize("key", ["tenant", "task:refund", "tool:refund"])
async def test_a_paused_run_waits_and_goes_on_when_the_pause_is_lifted(desk, key):
    admin = await in_database(lambda: owner().actor)
    await in_database(pause, admin, key)
    run_id = await desk.runtime.enqueue("refund", "Hi", principal=CLERK, tenant="acme")
    await desk.runtime.advance(run_id)
    await in_database(release_unpaused)
    assert ((await in_database(Run.objects.get)).hold, desk.paid) == (key, [])

    await in_database(lift, admin, key)
    await in_database(release_unpaused)
    assert ((await desk.runtime.advance(run_id)).status, desk.paid) == ("completed", [50])


async def test_a_tenants_rule_holds_a_call_and_a_disabled_principals_run_does_not_act(desk):
    rule = "policy:\n  rules:\n    - {id: all, when: 'args.usd > 1', effect: require_approval}\n"
    admin = await in_database(lambda: owner().actor)
    await in_database(add_principal, "acme", CLERK.id)
    await in_database(profiles.save_draft, admin, "tenant", rule, revision=0)
    await in_database(profiles.publish, admin, "tenant", revision=1, version="1.0.0")
    waiting = await desk.run(tenant="acme")
    assert waiting.status == "awaiting_approval"
    assert (await in_database(Run.objects.get)).stored().profiles == ("tenant@1.0.0",)

    await in_database(Principal.objects.filter(name=CLERK.id).update, is_active=False)
    assert ((await desk.answer(waiting)).status, desk.paid) == ("blocked", [])
