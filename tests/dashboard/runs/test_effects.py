"""Whether money moved, as the API, the headline, the list and a request's page tell it."""

import asyncio
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone

import harnessweaver as hw
from dashboard.core.database import in_database
from dashboard.governance.models import SpendLimit
from dashboard.runs import services
from dashboard.runs.models import Run
from dashboard.runs.retention import expired_runs, prune_runs
from dashboard.tenancy.erasure import erase
from harnessweaver.errors import ProviderError, ToolError
from tests.support.desk import refund_tool
from tests.support.people import TENANT, make_person
from tests.support.shopfloor import Api

PII = {"input": [{"id": "pii", "use": "pii.regex"}]}


def paying(*amounts, **more):
    async def code(s):
        for usd in amounts:
            await s.tool("refund", usd=usd, **more)
        return "done"

    return code


def outcomes(view):
    return [(each["tool"], each["outcome"]) for each in view["effects"]]


def test_the_api_gives_each_write_with_its_redacted_arguments_and_key(till):
    till.open(paying(7, 250, note="For ada@example.com"), guardrails=PII)
    till.run()
    [effect] = till.view()["effects"]
    assert effect["arguments"] == {"usd": 7, "note": "For [EMAIL]"}
    assert (effect["tool"], effect["outcome"], effect["key"][:3]) == ("refund", "done", "hw_")
    assert till.api.get("runs").json()["items"][0]["effects"] == [effect]


def test_a_tool_that_refuses_has_changed_nothing(till):
    till.open(paying(7), refund=refund_tool(ToolError("Already refunded.")))
    till.run()
    assert outcomes(till.view()) == [("refund", "failed")]
    assert dict(till.rows)["refund"].startswith("Failed, and changed nothing")
    assert "It tried “refund” ($7.00), which failed and changed nothing." in till.page()


def test_of_a_hidden_child_only_the_outcome_is_given(till):
    async def parent(s):
        await s.run("child", "A1")

    till.open(parent, child=paying(7))
    till.run()
    assert outcomes(till.view()) == [("refund", "done")]
    vera = make_person("vera", allow=["view:refund"])
    [effect] = Api(vera).get(f"runs/{till.run_id}").json()["effects"]
    assert {name for name, value in effect.items() if value} == {"outcome", "place"}
    assert "a tool in a child run" in vera.client().get(f"/runs/{till.run_id}/").text


async def paying_then_asking(s):
    await s.tool("refund", usd=7)
    return await s.generate(messages=[{"role": "user", "content": "Say so"}])


def limit_spend(till, tokens):
    SpendLimit.objects.update_or_create(
        tenant=till.fiona.row.tenant, defaults={"max_tokens": tokens}
    )
    till.desk.store.forget_controls()


def retry(till):
    assert till.api.post(f"runs/{till.run_id}/retry").status_code == 200
    return till.go_on()


def test_a_run_that_paid_and_met_a_spend_limit_says_so_and_goes_on_once_it_is_raised(till):
    till.open(paying_then_asking)
    limit_spend(till, 1)
    assert till.run().status == "blocked"
    said = "It called “refund” ($7.00), which returned without an error."
    assert till.view()["summary"].startswith("Blocked by a spend limit")
    assert till.view()["summary"].endswith(said)
    assert said in till.page()
    assert "Called: refund ($7.00)" in till.page("/runs/")
    assert "retry it instead" in till.page(f"/tasks/desk/refund/?again={till.run_id}")

    assert retry(till).status == "blocked"
    limit_spend(till, 10**6)
    assert retry(till).ok
    assert till.desk.paid == [7]
    assert till.page().count("Retried By Fiona Finance") == 2


def test_retrying_a_parent_retries_the_child_that_a_spend_limit_blocked(till):
    async def parent(s):
        child = await s.run("child", "A1")
        await s.generate(messages=[{"role": "user", "content": "Sum it up"}])
        return child.status

    till.open(parent, child=paying_then_asking)
    limit_spend(till, 1)
    assert till.run().status == "blocked"
    limit_spend(till, 10**6)
    assert (retry(till).output, till.desk.paid) == ("completed", [7])


def test_a_child_is_kept_for_as_long_as_its_parent_can_be_retried(till):
    async def parent(s):
        await s.run("child", "A1")
        till.desk.clock.advance(60)
        raise ConnectionError

    till.open(parent, child=paying(7))
    ended_at = till.run().ended_at
    assert (expired_runs(TENANT, ended_at).count(), prune_runs(TENANT, ended_at)) == (0, 0)
    later = ended_at + timedelta(seconds=1)
    assert (expired_runs(TENANT, later).count(), prune_runs(TENANT, later)) == (2, 2)


def test_a_run_that_a_rule_blocked_stays_blocked_even_with_its_journal(till):
    rule = {"id": "cap", "when": "args.usd > 900", "effect": "deny"}
    till.open(paying(7, 901), policy={"rules": [rule]}, state={"record": True})
    assert till.run().status == "blocked"
    assert till.api.post(f"runs/{till.run_id}/retry").status_code == 409
    assert "“refund” ($7.00)" in till.view()["summary"]


def cancelled_in_a_payment(till):
    async def hang(**_):
        till.cancelling = asyncio.create_task(services.cancel(actor, till.run_id))
        await asyncio.Event().wait()

    actor = till.fiona.actor
    till.open(paying(20), refund=refund_tool(hang))
    till.run()


def cancelled_while_asking(till):
    till.open(paying(20), refund=refund_tool(ConnectionError))
    till.run()
    till.api.post(f"runs/{till.run_id}/cancel")


def expired(till):
    till.open(paying(20), refund=refund_tool(ConnectionError), approvals={"timeout": "1h"})
    till.run()
    till.desk.clock.advance(timedelta(hours=2))
    async_to_sync(till.desk.runtime.sweep)()
    till.go_on()


def out_of_time(till):
    async def slow(**_):
        if len(till.desk.paid) == 1:
            till.desk.runtime.leases.interrupt(till.run_id, hw.errors.DeadlineExceeded("Late."))
            await asyncio.Event().wait()

    till.open(paying(20), refund=refund_tool(slow))
    till.run()


@pytest.mark.parametrize(
    "ending", [cancelled_in_a_payment, cancelled_while_asking, expired, out_of_time]
)
@pytest.mark.parametrize(
    ("decision", "outcome", "said"),
    [
        ("happened", "done", "confirmed that “refund” ($20.00) went through"),
        ("not_happened", "failed", "confirmed that “refund” ($20.00) did not go through"),
    ],
)
def test_an_unknown_outcome_outlives_its_run_until_someone_settles_it(
    till, ending, decision, outcome, said
):
    ending(till)
    view, [request] = till.view(), till.open_requests
    assert hw.RunStatus(view["status"]).is_terminal
    assert outcomes(view) == [("refund", "unknown")]
    assert view["effects"][0]["approval_id"] == request.pk
    assert "not known whether “refund” ($20.00) went through" in view["summary"]
    assert "Review and answer" in till.page()
    assert "Outcome unknown: refund ($20.00)" in till.page("/runs/")
    [listed] = till.api.get("approvals", mine=True).json()["items"]
    assert (listed["approver_role"], listed["expires_at"]) == ("finance", None)
    assert listed["decisions"] == ["happened", "not_happened", "stop"]
    assert prune_runs(TENANT, timezone.now() + timedelta(days=9999)) == 0
    with pytest.raises(hw.errors.ValidationFailed, match="Answer its request"):
        erase(till.fiona.actor, till.theo.row.pk)

    assert "Confirmed as" in till.answer(decision)
    assert (till.open_requests, till.desk.paid) == ([], [20])
    assert outcomes(till.view()) == [("refund", outcome)]
    assert said in till.page()
    assert till.view()["status"] == view["status"]


@pytest.mark.parametrize(("decision", "paid"), [("happened", [20]), ("not_happened", [20, 20])])
def test_a_retry_goes_by_what_was_settled_meanwhile(till, decision, paid):
    out_of_time(till)
    till.answer(decision)
    assert (retry(till).status, till.desk.paid) == ("completed", paid)
    assert outcomes(till.view()) == [("refund", "done")]


def test_a_retry_before_anyone_has_settled_it_asks_again_and_pays_nothing(till):
    out_of_time(till)
    assert retry(till).status == "awaiting_approval"
    [listed] = till.api.get("approvals", mine=True).json()["items"]
    assert (listed["decisions"], till.desk.paid) == (["happened", "retry", "stop"], [20])


def test_a_payment_that_a_crash_cut_short_is_asked_about_by_a_server_without_the_app(
    till, serve_apps
):
    async def die(**_):
        # As when its process dies: nothing more of this pass is stored.
        await in_database(Run.objects.update, lease_until=None)

    till.open(paying(250, note="For ada@example.com"), refund=refund_tool(die), guardrails=PII)
    till.run()
    till.answer("approve")
    till.go_on()
    serve_apps([])
    assert "not known whether “refund” went through" in till.view()["summary"]
    till.browser.post(f"/runs/{till.run_id}/cancel/")
    [request] = till.open_requests
    assert (request.kind, request.approver_role) == ("unknown_outcome", "finance")
    assert till.view()["effects"][0]["arguments"] == {"usd": 250, "note": "For [EMAIL]"}
    assert "ada@" not in request.payload
    assert "Cancelled By Fiona Finance" in till.page()


@pytest.mark.parametrize("is_served", [True, False])
def test_an_approval_that_was_never_carried_out_says_so(till, serve_apps, is_served):
    till.open(paying(7, 250))
    till.run()
    path = f"approvals/{till.open_requests[0].pk}"
    assert "What the run did Its calls of tools that change things Refund $7.00" in till.page(
        f"/{path}/"
    )
    assert "ot carried out" not in till.answer("approve")
    if not is_served:
        serve_apps([])
    till.api.post(f"runs/{till.run_id}/cancel")
    assert "It was never carried out" in till.page(f"/{path}/")
    assert "Not carried out" in till.page("/approvals/?show=history")
    assert till.api.get(path).json()["outcome"] == "not_carried_out"
    assert "refund was not carried out" in dict(till.rows)
    assert "Cancelled by Fiona Finance after" in till.page()
    assert "Cancelled By Fiona Finance" in till.page()


@pytest.mark.parametrize(
    ("result", "outcome", "badge"),
    [("paid", "done", "Approved"), (ToolError("No."), "failed", "The call failed")],
)
def test_an_approval_shows_what_became_of_its_call(till, result, outcome, badge):
    till.open(paying(250), refund=refund_tool(result))
    till.run()
    path = f"approvals/{till.open_requests[0].pk}"
    till.answer("approve")
    till.go_on()
    assert till.api.get(path).json()["outcome"] == outcome
    assert f"Outcome {badge}" in till.page(f"/{path}/")


def test_after_a_retry_the_broken_answer_gives_way_to_the_new_one(till):
    async def code(s):
        return await s.generate(messages=[{"role": "user", "content": "Hello"}], stream=True)

    async def stream(request, env):
        words = answers.pop(0)
        yield hw.StreamChunk(index=0, delta=words)
        if answers:
            raise ProviderError("The connection broke.")
        yield hw.ModelResponse(text=words)

    answers = ["I have ref", "All done."]
    till.open(code)
    till.desk.model.stream = stream
    assert till.run().status == "failed"
    before = till.browser.get(f"/runs/{till.run_id}/steps/").json()
    assert before["text"] == "I have ref"
    assert retry(till).ok
    cursor = {"after": before["settled"], "seen": before["seen"]}
    after = till.browser.get(f"/runs/{till.run_id}/steps/", cursor).json()
    assert (after["text"], after["replaces_text"]) == ("All done.", True)
    assert "I have ref" not in till.page()
