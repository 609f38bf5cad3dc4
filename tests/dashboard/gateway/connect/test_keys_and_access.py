import re

import pytest

PAGE = "/connect/chat/both/"


def call(gateways, key, task="both"):
    url = f"{gateways.server.url}/gateway/chat/{task}/tools/look"
    return gateways.server.api(key).post(url, json={"text": "Hi"})


def test_a_new_name_may_run_that_task_and_nothing_else(gateways):
    key, _ = gateways.person("ada").connect("chat/both", " narrow ")
    assert [call(gateways, key, task).status_code for task in ("both", "twice")] == [200, 403]
    assert gateways.api.get("principals/narrow").json()["kind"] == "service"
    gateways.person("ada").connect("chat/both", "narrow")
    assert len(gateways.listed("keys", "narrow")) == 2
    grants = gateways.listed("grants", "narrow")
    assert [(grant["action"], grant["tasks"]) for grant in grants] == [("run", "both")]


def test_a_form_that_is_sent_again_makes_no_second_key(gateways):
    ada = gateways.person("ada")
    once = re.search(r'name="once" value="(.*?)"', ada.http.get(PAGE).text)[1]
    first, second = (ada.post(PAGE, name="reloader", once=once) for _ in range(2))
    assert "no-store" in first.headers["cache-control"]
    assert (first.status_code, second.status_code) == (200, 302)
    assert "made already" in ada.http.get(PAGE).text
    assert len(gateways.listed("keys", "reloader")) == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ada", "is a person"),
        ("approving-bot", "may also approve"),
        ("two words", "without spaces"),
        ("", "blank"),
        ("nul\0", "without spaces"),
        ("x" * 151, "at most 150"),
    ],
)
def test_a_name_that_wont_do_changes_nothing(gateways, name, cause):
    def state():
        return [
            gateways.api.get(rows, params={"limit": 200}).json()
            for rows in ("principals", "grants")
        ]

    before = state()
    refused = gateways.person("ada").post(PAGE, name=name)
    assert (refused.status_code, state()) == (422, before)
    assert cause in refused.text
    assert "data-secret" not in refused.text


@pytest.mark.parametrize(
    ("who", "reads", "makes"), [("keeper", 200, 200), ("dev", 200, 403), ("reader", 403, 403)]
)
def test_who_may_read_the_page_and_make_a_key(gateways, who, reads, makes):
    person = gateways.person(who)
    assert person.http.get(PAGE).status_code == reads
    assert person.post(PAGE, name=f"of-{who}").status_code == makes
    assert ('href="/connect/"' in person.http.get("/runs/").text) == (reads == 200)
    assert person.http.get("/connect/").status_code == (302 if reads == 200 else 200)


def test_calls_are_shown_only_to_those_who_may_view_them(gateways):
    key, _ = gateways.person("ada").connect("chat/both", "watched")
    run_id = call(gateways, key).json()["run_id"]
    [made] = gateways.listed("keys", "watched")

    def page(who, **query):
        return gateways.person(who).http.get(PAGE, params=query)

    assert run_id in page("ada").text
    assert run_id in page("ada", key=made["id"]).text
    assert not any(run_id in page(who).text for who in ("keeper", "dev", "gus"))
    assert "The key works" in page("keeper", key=made["id"]).text
    assert [page(who, key=made["id"]).status_code for who in ("dev", "gus")] == [403, 404]


def test_offered_tools_are_listed_for_an_administrator_who_may_not_run_the_task(gateways):
    key, _ = gateways.person("ada").connect("chat/model", "offerer")
    tools = [{"type": "function", "function": {"name": "send_fax"}}]
    asked = {"model": "loopback", "messages": [{"role": "user", "content": "Hi"}], "tools": tools}
    url = f"{gateways.server.url}/gateway/chat/model/v1/chat/completions"
    assert gateways.server.api(key).post(url, json=asked).status_code == 200
    pages = [gateways.person(who).http.get("/connect/chat/model/") for who in ("keeper", "gus")]
    assert ["send_fax" in page.text for page in pages] == [True, False]


def test_a_new_tenants_overview_leads_here(gateways):
    assert "Connect your agent" in gateways.person("gus").http.get("/").text
