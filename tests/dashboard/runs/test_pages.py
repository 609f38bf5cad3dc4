import json
import re
from unittest import mock

import pytest
from asgiref.sync import async_to_sync
from django.contrib.admin.utils import quote
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.core.drivers import CursorDriver
from dashboard.runs.listing import RunFilter
from dashboard.runs.models import Run
from dashboard.runs.previews import preview_of
from dashboard.runs.reading import read_runs
from dashboard.store.queue import RESTORED
from tests.support import stored
from tests.support.people import make_person, outsider, owner, teammate
from tests.support.shopfloor import order

FORM = "/tasks/shop/refund/"
TYPED = {"once": "token", "input.order_id": "A1042", "input.usd": "50"}


def test_tasks_are_offered_only_to_those_who_may_run_them(shop):
    cleo = make_person("cleo", allow=["run:chat"]).client()
    assert re.findall(r'href="/tasks/shop/(\w+)/"', cleo.get("/tasks/").text) == ["chat"]
    assert cleo.post(FORM, TYPED).status_code == 403
    assert cleo.get("/tasks/shop/nothing/").status_code == 404
    assert "No task is open to you" in make_person("nobody").client().get("/tasks/").text


def test_a_form_sent_twice_starts_one_run_and_a_changed_one_another(shop):
    browser = teammate().client()
    first, second = (browser.post(FORM, TYPED).url for _ in range(2))
    assert first == second == f"/runs/{Run.objects.get().pk}/"
    assert browser.post(FORM, TYPED | {"input.usd": "60"}).url != first


def test_the_types_own_errors_show_at_their_fields_and_start_nothing(shop):
    page = teammate().client().post(FORM, TYPED | {"input.usd": "-5"})
    assert page.status_code == 422
    assert re.findall(r'name="(\S+)"[^>]*aria-invalid', page.text) == ["input.usd"]
    assert 'value="A1042"' in page.text
    assert not Run.objects.exists()


def test_every_mistake_shows_at_the_first_submission_in_plain_words(shop):
    typed = {"order_id": "1042", "usd": "-5", "bought_on": "2027-02-30", "items.0.quantity": "x"}
    form = {f"input.{name}": text for name, text in typed.items()} | {"input.items~item": "0"}
    page = teammate().client().post(FORM, form)
    fields = page.context["form"].root.walk()
    assert {field.label: field.errors for field in fields if field.errors} == {
        "Order ID": [r"This isn't written as expected. It has to fit the pattern ^A\d+$"],
        "Amount in dollars": ["Enter more than 0."],
        "Bought on": ["Enter a date that exists, such as 2030-01-31."],
        "SKU": ["This field is required."],
        "Quantity": ["Enter a number, such as 12 or 12.50."],
    }


def test_a_message_of_only_spaces_starts_no_run(shop):
    assert teammate().client().post("/tasks/shop/chat/", {"input": " \n "}).status_code == 422
    assert not Run.objects.exists()


@pytest.mark.parametrize(("usd", "warns"), [(50, True), (13, True), (5000, False)])
def test_run_again_fills_the_form_and_warns_of_what_may_have_happened(shop, usd, warns):
    run_id = shop.run(owner(), "refund", order(usd)).run_id
    page = owner().client().get(FORM, {"again": run_id}).text
    assert f'value="{usd}.0"' in page
    assert ("had side effects" in page) == warns
    assert teammate().client().get(FORM, {"again": run_id}).status_code == 404


def test_the_top_of_the_page_names_the_rule_its_layer_and_its_line(shop):
    browser = owner().client()
    blocked, waiting = (shop.run(teammate(), "refund", order(usd)) for usd in (5000, 500))
    page = browser.get(f"/runs/{blocked.run_id}/")
    assert page.context["story"].sentence == (
        "Blocked by the policy rule “cap” in the company's baseline: Refunds stop at $900."
    )
    assert "<bdi>house-rules.yaml:8" in page.text

    page = browser.get(f"/runs/{waiting.run_id}/")
    assert "held by the approval rule of “pay” in the app's spec" in page.context["story"].sentence
    assert f'href="/approvals/{waiting.approval.approval_id}/">Review and answer' in page.text
    assert "View the request" in teammate().client().get(f"/runs/{waiting.run_id}/").text


def test_text_from_users_and_models_is_inert_on_every_part_of_a_run(shop):
    run_id = shop.run(owner(), "refund", order(message="<b>hi</b>\u202e")).run_id
    browser = owner().client()
    page = browser.get(f"/runs/{run_id}/").text
    firsts = re.findall(r'id="step-(\d+)"', page)
    bodies = "".join(browser.get(f"/runs/{run_id}/steps/{first}/").text for first in firsts)
    for html in (page, bodies):
        assert "&lt;b&gt;hi" in html
        assert "&lt;b&gt;writing" in html
        assert not re.search("<b>(hi|writing)|\u202e", html)


def test_an_update_carries_only_the_steps_that_changed(shop):
    run_id, browser = shop.run(owner(), "refund", order(500)).run_id, owner().client()
    steps = f"/runs/{run_id}/steps/"
    first = browser.get(steps).json()
    cursor = {"after": first["settled"], "seen": first["seen"]}
    assert first["text"].startswith("Thanks for")
    assert browser.get(steps, cursor).json()["rows"].strip() == ""

    browser.post(f"/runs/{run_id}/cancel/")
    update = browser.get(steps, cursor).json()
    assert "No longer needed" in update["rows"]
    assert "look_up" not in update["rows"]
    assert update["text"] == ""
    assert browser.get(steps, {"after": "x"}).status_code == 400
    assert browser.get(f"{steps}{10**20}/").status_code == 404


def test_parent_and_child_link_to_each_other(shop):
    parent, browser = shop.run(owner(), "delegate", "Hi").run_id, owner().client()
    child = Run.objects.get(parent_run_id=parent).pk
    assert f'href="/runs/{child}/"' in browser.get(f"/runs/{parent}/").text
    assert f'href="/runs/{parent}/"' in browser.get(f"/runs/{child}/").text


def test_another_tenant_and_a_teammate_see_nothing_of_a_run(shop):
    run_id = shop.run(owner(), "chat", "My lawyer will call").run_id
    for browser in (outsider().client(), teammate().client()):
        for part in ("", "steps/", "steps/2/", "download/"):
            assert browser.get(f"/runs/{run_id}/{part}").status_code == 404
        for path in ("/runs/", "/escalations/"):
            assert run_id not in browser.get(path).text


def test_a_button_pressed_too_late_says_so(shop):
    run_id = shop.run(owner(), "chat", "Hi").run_id
    page = owner().client().post(f"/runs/{run_id}/cancel/", follow=True)
    assert "has already ended" in page.text


def test_held_runs_and_those_without_their_app_say_so(shop, serve_apps):
    held, orphan = (shop.start(owner(), "chat", "Hi") for _ in range(2))
    Run.objects.filter(pk=held).update(hold=RESTORED, queued_at=None)
    serve_apps([])
    browser = owner().client()
    listed = browser.get("/runs/").text
    for words in ("For review after a restore", "Waits for app shop", "Some runs are held"):
        assert words in listed
    assert "waits for app “shop”" in browser.get(f"/runs/{orphan}/").text

    assert "Let it go on" in browser.get(f"/runs/{held}/").text
    assert "Let it go on" not in browser.post(f"/runs/{held}/release/", follow=True).text


def test_a_wrong_filter_is_named_and_an_empty_one_is_ignored(shop):
    browser = owner().client()
    assert "No runs yet" in browser.get("/runs/", {"status": "", "q": ""}).text
    assert "No run matches" in browser.get("/runs/", {"since": "2026-01-05"}).text
    refused = browser.get("/runs/", {"since": "soon"})
    assert (refused.status_code, "“since”" in refused.text) == (400, True)


def test_a_rejection_is_put_down_to_the_person_and_not_to_the_rule(shop):
    waiting, browser = shop.run(teammate(), "refund", order(500)), owner().client()
    answer = {"decision": "reject", "reason": "Paid already"}
    browser.post(f"/approvals/{waiting.approval.approval_id}/", answer)
    shop.advance(waiting.run_id)
    assert browser.get(f"/runs/{waiting.run_id}/").context["story"].sentence == (
        "Held by the approval rule of “pay” in the app's spec, and then Olivia Owner rejected the "
        "request: Paid already."
    )


def test_the_list_tells_runs_apart_by_the_start_of_their_input(shop):
    shop.run(owner(), "chat", "<b>Hello</b> " + "é" * 5000)
    page = owner().client().get("/runs/").text
    assert f"&lt;b&gt;Hello&lt;/b&gt; {'é' * 106}…" in page


def test_a_gist_is_taken_from_json_that_breaks_off_anywhere():
    text = json.dumps({"order": "A1", "urgent": True, "lines": [{"sku": "é😀", "usd": 1.5}]})
    assert preview_of(text) == "A1 · é😀 · 1.5"
    assert all(preview_of(text[:end]).startswith("A1") for end in range(14, len(text)))


def queries_in(call):
    """Django doesn't see the hand-written ones."""
    by_hand = mock.patch.object(CursorDriver, "send", autospec=True, side_effect=CursorDriver.send)
    with CaptureQueriesContext(connection) as captured, by_hand as sent:
        call()
    return len(captured) + sent.call_count


def test_lists_take_a_fixed_number_of_queries(shop, store):
    olivia = owner()
    actor, browser = olivia.actor, olivia.client()
    for number in range(6):
        run = stored.a_run(f"run_{number}", app="shop", principal=f"person{number}")
        async_to_sync(stored.create_waiting)(store, run)
        shop.run(olivia, "chat", "My lawyer will call")
    live = {"X-Live": "1"}
    counts = {
        "runs": queries_in(lambda: browser.get("/runs/")),
        "runs, live": queries_in(lambda: browser.get("/runs/", headers=live)),
        "escalations, live": queries_in(lambda: browser.get("/escalations/", headers=live)),
        "api": queries_in(lambda: read_runs(actor, RunFilter(), None, 50)),
    }
    assert counts == {"runs": 20, "runs, live": 11, "escalations, live": 8, "api": 5}


def test_the_admin_lists_runs_in_the_readers_zone_and_says_why_a_list_is_empty(shop):
    olivia = owner()
    browser, path = olivia.client(), "/admin/runs/run/"
    assert "No runs yet" in browser.get(path).text
    run = Run.objects.get(pk=shop.run(olivia, "chat", "Hello").run_id)
    moment = f'<time datetime="{run.created_at.isoformat(timespec="milliseconds")}"'
    assert moment in browser.get(path).text
    assert moment in browser.get(f"{path}{quote(run.pk)}/change/").text
    assert "Nothing matches" in browser.get(path, {"q": "run_0"}).text
