"""Tools that clients offer without a manifest are listed, and `tools import` writes them one."""

from harnessweaver.spec.reading.manifestfiles import read_manifest
from tests.support.modeldesk import SCHEMA, Agent

_SIGN_IN = """
from django.conf import settings
from django.contrib.auth import get_user_model
from django.test import Client
from dashboard.tenancy.models import Principal
fay, client = next(each for each in Principal.objects.all() if "fay" in str(each)), Client()
fay.user = get_user_model().objects.create_user("fay")
fay.save()
client.force_login(fay.user)
print(f"{settings.SESSION_COOKIE_NAME}={client.cookies[settings.SESSION_COOKIE_NAME].value}")
"""


def listed(desk, task, who="agent"):
    tools = desk.http.get(desk.url(task, "offered-tools"), headers=desk.headers(who)).json()
    return [tool["name"] for tool in tools["tools"]]


def test_they_are_listed_for_their_tenant_and_imported(desk, tmp_path):
    Agent(desk, "openai", task="open").ask("Hi", tools=["refund", "cancel_order", "../up"])
    outside = {"type": "function", "name": "odd", "parameters": {"$ref": "secrets.json"}}
    desk.post("open", "v1/responses", {"input": "Hi", "tools": [outside]})
    assert listed(desk, "open") == ["cancel_order", "odd"]
    assert listed(desk, "open", "namesake") == listed(desk, "thrifty") == []

    command = ("tools", "import", "--gateway", desk.url("open", "v1"), "--out", tmp_path)
    done = desk.site.run(*command, check=False, HARNESSWEAVER_API_KEY=desk.keys["agent"])
    assert "a $ref that leads outside it" in done.stdout
    [path] = tmp_path.iterdir()
    spec = read_manifest(path, tmp_path).manifest.spec
    assert (path.name, spec.transport) == ("cancel_order.tool.yaml", "client")
    assert (spec.input_schema, spec.risk, spec.side_effect) == (SCHEMA, "high", "write_external")

    refused = desk.site.run(*command, check=False, HARNESSWEAVER_API_KEY=desk.keys["reader"])
    assert (refused.returncode, "needs a grant of run" in refused.stderr) == (2, True)


def test_the_catalogue_shows_them_as_text(desk):
    tool = {"type": "function", "name": "track", "description": "<b>Parcels</b>"}
    desk.post("insistent", "v1/responses", {"input": "Hi", "tools": [tool]})
    session = desk.site.django(_SIGN_IN)
    cookie = {"cookie": session}
    page = desk.http.get(f"{desk.server.url}/catalogue/", headers=cookie).text
    assert "&lt;b&gt;Parcels" in page
    assert f"tools import --gateway {desk.server.url}/gateway/paydesk/insistent<" in page
