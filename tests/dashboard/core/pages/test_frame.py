import pytest
from asgiref.testing import ApplicationCommunicator
from django.template.loader import render_to_string

from dashboard.asgi import application
from tests.support.people import OTHER_TENANT, make_person, owner, teammate


@pytest.mark.parametrize("name", ["css/tokens.css", "js/page.js", "unfold/js/app.js"])
async def test_static_files_are_served_without_being_collected(name):
    scope = {"type": "http", "method": "GET", "path": f"/static/{name}", "query_string": b""}
    request = ApplicationCommunicator(application, {**scope, "headers": []})
    assert (await request.receive_output(20))["status"] == 200
    assert (await request.receive_output(20))["body"]
    await request.wait(20)


@pytest.mark.parametrize("status", ["400", "403", "403_csrf", "404", "500", "503"])
def test_an_error_page_needs_no_request_and_no_database(status):
    assert "Go to the dashboard" in render_to_string(f"{status}.html")


def test_only_administrators_get_links_to_the_admin(store):
    assert 'href="/admin/"' in owner().client().get("/approvals/").text
    assert 'href="/admin/"' not in teammate().client().get("/approvals/").text


def test_the_switcher_offers_only_a_persons_own_tenants(store):
    offer = f'name="tenant" value="{OTHER_TENANT}"'
    make_person("both")
    assert offer in make_person("both", tenant=OTHER_TENANT).client().get("/approvals/").text
    assert offer not in owner().client().get("/approvals/").text
