from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.runs.models import Run
from dashboard.runs.tasks import served_tasks
from dashboard.threads.chatting import as_chat
from dashboard.threads.markdown import MAX_CHARS, as_html
from harnessweaver.engine import Runtime
from harnessweaver.engine.controls.plans import NO_PROFILES
from harnessweaver.spec import spec_from_mapping
from tests.support.people import owner, teammate
from tests.support.shopfloor import Api, Shop, order


def test_a_form_that_is_sent_twice_is_one_turn_and_the_next_has_the_history(shop):
    client = teammate().client()
    for _ in range(2):
        page = client.post("/chat/shop/chat/", {"text": "<i>Hi</i>", "once": "1"}).url
    shop.advance(Run.objects.get().pk)
    for _ in range(2):
        client.post(page, {"text": "More", "once": "2"})
    shop.advance(Run.objects.get(status="pending").pk)
    html = client.get(page).text
    assert html.count("Thanks for &lt;b&gt;writing&lt;/b&gt;") == 2
    assert "<i>" not in html
    assert [
        m.content for m in shop.runtime.plans.get(NO_PROFILES, "chat").model.requests[-1].messages
    ][::2] == ["<i>Hi</i>", "More"]


@pytest.mark.parametrize("text", [" \r\n", "a\0b"])
def test_a_message_that_cannot_be_sent_starts_nothing(shop, text):
    response = teammate().client().post("/chat/shop/chat/", {"text": text})
    assert (response.status_code, Run.objects.count()) == (422, 0)


def test_only_a_task_that_takes_text_has_a_chat(shop):
    assert [task.name for task in served_tasks() if as_chat(task)] == ["chat", "delegate"]
    assert teammate().client().get("/chat/shop/stocktake/").status_code == 404


def test_others_read_a_thread_with_its_waiting_approval_and_cannot_reply(shop):
    waiting = shop.run(teammate(), "refund", order(500), thread="a", end_user="ada")
    shop.start(teammate(), "refund", order(), thread="a", end_user="ada")
    page = f"/chat/{Run.objects.get(pk=waiting.run_id).thread_id}/"
    html = owner().client().get(page).text
    for shown in ("look_up", "Review and answer", "earlier turn", "Only they can reply"):
        assert shown in html
    assert 'name="text"' not in html
    assert owner().client().post(page, {"text": "Hi"}).status_code == 403
    teammate().client().post(page, {"stop": waiting.run_id})
    assert Run.objects.get(pk=waiting.run_id).status == "cancelled"


def test_markdown_keeps_its_formatting():
    html = as_html("# Hi\n**a** [b](https://example.com)\n\n| n |\n|--:|\n| 1 |")
    for part in (
        "<h3>Hi</h3>",
        "<strong>a</strong>",
        'href="https://example.com"',
        '<td class="number">',
    ):
        assert part in html
    assert "<b>" not in as_html("<b>" * MAX_CHARS)
    assert "U+202E" in as_html("a\u202eb")


_PIECES = [
    *"![]()<>\"'`*|#\n: ",
    *("<img src=x>", "<script>", "![a](https://example.com/a.png)", "[a](javascript:b)"),
    *("[a](/sign-out/)", "[a](//example.com)", "<https://example.com>", "[a]: data:text/html,b"),
    *("[a]", "&lt;", "```", "|:-:|", '[a](https://example.com/"onclick="b "c")'),
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(_PIECES), max_size=12).map("".join))
def test_markdown_makes_nothing_that_runs_or_loads(text):
    class Checking(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag not in ("img", "script")
            assert dict(attributes).keys() <= {"href", "title", "target", "rel", "class", "start"}
            assert dict(attributes).get("href", "https://").startswith("https://")

    Checking().feed(as_html(text))


def test_a_later_turn_is_withheld_like_the_one_that_read_restricted_context(store, serve_apps):
    async def handler(s, text):
        if not (history := await s.history()):
            return (await s.context("notes").fetch("salaries"))[0].content
        return history[-1].content

    item = {"id": "a", "content": "salaries are hush", "acl": {"principals": ["theo"]}}
    tasks = {"t": {"runner": {"use": "session", "handler": handler}}}
    spec = spec_from_mapping({"context": {"notes": {"items": [item]}}, "tasks": tasks})
    serve_apps([runtime := Runtime(spec, store=store)])
    for _ in range(2):
        result = Shop(runtime).run(teammate(), "t", "Tell me", thread="a")
    thread_id = Run.objects.get(pk=result.run_id).thread_id
    assert teammate().client().get(f"/chat/{thread_id}/").text.count("hush") == 2
    assert "hush" not in owner().client().get(f"/chat/{thread_id}/").text
    assert "hush" not in Api(owner()).get(f"threads/{thread_id}").text


def test_streamed_text_is_shown_until_the_turn_ends_and_then_only_its_answer(store, serve_apps):
    async def handler(s, text):
        await s.generate(messages=[{"role": "user", "content": text}], stream=True)
        return await s.ask("Go on?")

    models = {"provider": "scripted", "replies": ["So **far**"]}
    tasks = {"t": {"runner": {"use": "session", "handler": handler}}}
    runtime = Runtime(spec_from_mapping({"models": models, "tasks": tasks}), store=store)
    serve_apps([runtime])
    waiting, client = Shop(runtime).run(teammate(), "t", "Hi", thread="a"), teammate().client()
    page = f"/chat/{Run.objects.get().thread_id}/"
    assert "<strong>far</strong>" in client.get(page).text
    client.post(page, {"stop": waiting.run_id})
    assert "<strong>far</strong>" not in client.get(page).text
