import html
import json
import re

import httpx2
import pytest

from tests.support.modelserver import ModelServer
from tests.support.paydesk import PayDesk
from tests.support.server import PATIENCE, Site

_PEOPLE = """
from dashboard.tenancy import enrolment
for tenant, name, allow in [
    ("acme", "ada", ["run", "view", "approve", "manage"]),
    ("acme", "keeper", ["manage"]),
    ("acme", "dev", ["run:both"]),
    ("acme", "reader", ["view"]),
    ("globex", "gus", ["run", "view", "manage"]),
]:
    account = enrolment.add_account(name, password="correct horse")
    enrolment.add_principal(tenant, name, allow=allow, account=account)
enrolment.add_principal("acme", "approving-bot", allow=["approve"])
"""
_LOOK = {
    "handler": "tests.support.gatedesk:echo",
    "side_effect": "read",
    "input_schema": {
        "type": "object",
        "properties": {"text": {"type": "string", "examples": ['it\'s "$HOME" `id` \\ é']}},
        "required": ["text"],
    },
}


def _app(folder, name, **sections):
    def task(tools, **settings):
        return {"runner": {"use": "django.gateway", **settings}, "tools": tools}

    tasks = {
        "both": task(["pay", "look"], served_tools="pass"),
        "twice": task(["pay", "look"]),
        "model": task([]),
        "writes": task(["pay", "silent"]),
    }
    desk = PayDesk(folder, name.replace("/", "-"), tasks=tasks, metadata={"name": name}, **sections)
    for tool, spec in {"look": _LOOK, "silent": {"handler": _LOOK["handler"]}}.items():
        head = {"apiVersion": "harnessweaver/v1", "kind": "Tool", "metadata": {"name": tool}}
        (desk.folder / f"{tool}.tool.yaml").write_text(json.dumps({**head, "spec": spec}))
    return desk


class Person:
    """Someone who has signed in, with no browser."""

    def __init__(self, server, name):
        self.http = httpx2.Client(base_url=server.url, timeout=PATIENCE, trust_env=False)
        self.http.get("/sign-in/")
        assert self.post("/sign-in/", username=name, password="correct horse").status_code == 302

    def post(self, path, **fields):
        return self.http.post(
            path, data={"csrfmiddlewaretoken": self.http.cookies["csrftoken"], **fields}
        )

    def connect(self, gateway, name):
        """Makes a key. Returns it, and the page's text for each client that has one."""
        page = self.post(f"/connect/{gateway}/", name=name).raise_for_status().text
        texts = {
            client: html.unescape(found[1])
            for client, part in re.findall(r'id="client-(\w+)"(.*?)</details>', page, re.DOTALL)
            if (found := re.search(r"data-snippet>(.*?)</code>", part, re.DOTALL))
        }
        return re.search(r"data-secret>(.*?)<", page)[1], texts


class Gateways:
    def __init__(self, site, server, upstream):
        self.site, self.server, self.upstream = site, server, upstream
        self._people = {}
        self.api = server.api(site.add_principal("auditor"))

    def person(self, name):
        if name not in self._people:
            self._people[name] = Person(self.server, name)
            self.site.clients.append(self._people[name].http)
        return self._people[name]

    def listed(self, what, principal):
        return self.api.get(what, params={"principal": principal}).json()["items"]


@pytest.fixture(scope="package")
def gateways(request, tmp_path_factory):
    """An app for each kind of provider, and one with none."""
    from dashboard.core.database import uses_postgres

    folder = tmp_path_factory.mktemp("connect")
    database = request.getfixturevalue("postgres").create_database() if uses_postgres() else None
    with ModelServer() as upstream:
        apps = [
            _app(folder, "eu/responses", models=upstream.models("responses")),
            _app(folder, "chat", models=upstream.models("openai")),
            _app(folder, "claude", models=upstream.models("anthropic")),
            _app(folder, "bare"),
        ]
        with Site(folder / "site", database, **apps[0].env) as site:
            if database:
                site.run("migrate")
            site.django(_PEOPLE)
            server = site.serve(*(app.spec for app in apps))
            yield Gateways(site, server, upstream)
            assert apps[0].payments == []
            assert "Traceback" not in server.output
