"""Walks every URL and the socket as the owner, a teammate, an outsider and an anonymous visitor."""

import json
import re
from contextlib import AsyncExitStack

import pytest
from asgiref.sync import async_to_sync
from django.contrib.admin.utils import quote, unquote
from django.contrib.auth import SESSION_KEY
from django.contrib.contenttypes.models import ContentType
from django.test import Client
from django.urls import get_resolver

from dashboard.approvals.models import Request
from dashboard.audit.verification import stored_head
from dashboard.core.database import in_database
from dashboard.core.served import runtime_for
from dashboard.evals.trials import start_trial
from dashboard.governance import profiles
from dashboard.governance.models import SpendLimit
from dashboard.governance.pauses import pause
from dashboard.harness import serving
from dashboard.knowledge.models import Document, MemoryEntry
from dashboard.live.consumer import LiveConsumer
from dashboard.live.routing import websocket_urlpatterns
from dashboard.runs.models import Run
from dashboard.runs.reading import events_of
from dashboard.runs.timeline.folding import Folded
from dashboard.store.queue import RESTORED
from dashboard.tenancy.keys import issue_key
from dashboard.tenancy.models import ApiKey, Grant, Role
from dashboard.triggers.models import Trigger
from tests.support.oidc import OidcProvider
from tests.support.people import make_person, outsider, owner, teammate
from tests.support.routes import OK, ROUTES, SIGN_IN, SINGLE_SIGN_ON
from tests.support.server import Site
from tests.support.shopfloor import SPEC, Shop, order
from tests.support.sockets import HERE, cookie_of, opened

# In everything of the owner's tenant that neither the teammate nor the outsider may read.
SECRET = "hush"
VISITORS = (owner, teammate, outsider, None)
_OWN_SESSION = ("switch-tenant", "sign-out")
_ARGUMENT = re.compile(r"<(?:\w+:)?(\w+)>|\(\?P<(\w+)>[^)]*\)")


def all_routes(patterns=None, prefix="", namespace="", below=""):
    """Each route's name, or without one its pattern, and its address with arguments to fill."""
    for each in get_resolver().url_patterns if patterns is None else patterns:
        pattern = str(each.pattern)
        if not hasattr(each, "url_patterns"):
            address = _ARGUMENT.sub(lambda found: f"{{{found[1] or found[2]}}}", prefix + pattern)
            yield namespace + (each.name or below + pattern), "/" + re.sub(r"[$^]", "", address)
        elif each.namespace:
            yield from all_routes(each.url_patterns, prefix + pattern, f"{each.namespace}:")
        else:
            yield from all_routes(each.url_patterns, prefix + pattern, namespace, below + pattern)


class Belongings:
    """The objects of the owner's tenant. What a visit uses up is made again for the next."""

    def __init__(self):
        self.shop, self.owner = Shop(runtime_for("shop")), owner()
        self.starter = make_person(f"{SECRET}-starter", roles=[f"{SECRET}-role"], allow=["run"])
        actor, tenant, row = self.owner.actor, self.owner.row.tenant, self.starter.row
        profiles.save_draft(actor, "tenant", f"# {SECRET}\n", revision=0)
        profiles.publish(actor, "tenant", revision=1, version="1.0.0", note=SECRET)
        pause(actor, "tool:old")
        issue_key(key := ApiKey(principal=row, label=SECRET), by="test")
        text = {"tenant": "acme", "slug": "plans", "title": SECRET, "body": SECRET}
        memory = {"tenant": "acme", "principal": row.name, "key": SECRET, "value": "1"}
        limit = {"tenant": tenant, "scope": "one", "principal": row, "max_tokens": 10**9}
        hook = {"tenant": tenant, "principal": row, "kind": "webhook", "task": "chat"}
        self.fixed = {
            "app": "shop",
            "task": "chat",
            "name": "tenant",
            "baseline": "baseline",
            "file_format": "jsonl",
            "app_label": "tenancy",
            **dict.fromkeys(["secret", "uidb64", "token", "url"], "unknown"),
            "content_type_id": ContentType.objects.get_for_model(row).pk,
            "leaver": make_person("leaver").row.pk,
            "principal": row.name,
            # For the API to delete, while the admin's visits still need the rows below.
            "quitter": make_person("quitter").id,
            "role": Role.objects.create(tenant=tenant, name="spare").name,
            "grant_id": Grant.objects.create(principal=self.owner.row, action="run", tasks="x").pk,
            "limit_id": SpendLimit.objects.create(**limit).pk,
            "auth_user": row.user.pk,
            "governance_spendlimit": SpendLimit.objects.create(**limit).pk,
            "knowledge_document": Document.objects.create(**text).pk,
            "knowledge_memoryentry": MemoryEntry.objects.create(**memory).pk,
            "tenancy_apikey": key.pk,
            "tenancy_grant": Grant.objects.get(principal=row).pk,
            "tenancy_principal": row.pk,
            "tenancy_role": Role.objects.get(name=f"{SECRET}-role").pk,
            "tenancy_tenant": tenant.pk,
            "triggers_trigger": Trigger.objects.create(**hook, name=SECRET).pk,
            "trigger_id": Trigger.objects.create(**hook, name=SECRET).public_id,
            "webhook": Trigger.objects.create(**hook, name=SECRET).public_id,
        }
        self.fixed["run_id"] = self._run("chat", SECRET).run_id
        turn = self.shop.run(self.starter, "chat", SECRET, thread=SECRET)
        self.fixed["thread_id"] = Run.objects.get(pk=turn.run_id).thread_id
        self.shop.run(self.starter, "chat", SECRET, end_user="ada")
        self.fixed["end_user"] = "ada"
        # As the admin's links write ids: it reads `_26` in a URL as an ampersand.
        self.fixed["runs_run"] = quote(self.fixed["run_id"])
        _, events = events_of(actor, self.fixed["run_id"])
        self.fixed["first"] = Folded(events).steps[0].first
        self.fixed["approvals_request"] = quote(self._waiting().approval.approval_id)
        profiles.save_draft(actor, "tenant", f"# {SECRET}, reworded\n", revision=1)
        start_trial(actor, "tenant")
        self._made = {}

    def __getitem__(self, name):
        if name not in self.fixed and name not in self._made:
            self._made[name] = self._make(name)
        return (self.fixed | self._made)[name]

    def used_up(self):
        self._made.clear()

    def _make(self, name):
        match name:
            case "approval_id":
                return self._waiting().approval.approval_id
            case "waiting":
                return self._waiting().run_id
            case "escalated":
                return self._run("chat", f"{SECRET}, or my lawyer calls").run_id
            case "failed" | "restored":
                run_id = self.shop.start(self.starter, "chat", SECRET)
                failed = {"status": "failed", "journal_kept": True}
                state = failed if name == "failed" else {"hold": RESTORED}
                Run.objects.filter(pk=run_id).update(**state, queued_at=None)
                return run_id
        raise KeyError(f"The walk has no object for the argument {name}.")

    def _waiting(self):
        return self._run("refund", order(500, message=SECRET))

    def _run(self, task, input):
        return self.shop.run(self.starter, task, input)


def state_of_acme():
    """Every change by a person is in the audit trail. The teammate may start runs of his own."""
    runs = Run.objects.filter(tenant="acme").exclude(principal="theo").order_by("pk")
    requests = Request.objects.filter(tenant="acme").order_by("pk")
    return stored_head("acme"), stored_head("*"), [*runs.values(), *requests.values()]


def prepare(name, address, visit, objects):
    arguments = {
        each: objects[visit.using.get(each, each)] for each in re.findall(r"{(\w+)}", address)
    }
    data = re.sub(r"{(\w+)}", lambda found: objects[found[1]], json.dumps(visit.data))
    return name, visit.method, address.format(**arguments), json.loads(data)


def send(browser, program, name, method, url, data):
    client = program if name.startswith("api:") else browser
    if method == "GET":
        return client.get(url, data)
    return client.post(url, data, *(["application/json"] if client is program else []))


def answer_of(response):
    destination = response.get("Location", "")
    if response.status_code == 401 or destination.startswith("/sign-in/"):
        return SIGN_IN
    # This is how Django's admin says that a row doesn't exist.
    if destination == "/admin/":
        return 404
    return OK if response.status_code < 400 else response.status_code


def text_of(response):
    async def streamed():
        return b"".join([chunk async for chunk in response])

    return (async_to_sync(streamed)() if response.streaming else response.content).decode()


@pytest.fixture
def objects(store):
    with serving(SPEC, env="recorded"):
        yield Belongings()


def test_the_walk_knows_every_route():
    assert {name for name, _ in all_routes()} == ROUTES.keys()


@pytest.mark.parametrize(("column", "make"), list(enumerate(VISITORS)))
def test_every_route_gives_each_visitor_what_is_theirs_and_no_more(objects, column, make):
    person = make and make()
    browser = person.client() if person else Client()
    program = Client(headers=person.bearer() if person else {})
    addresses, surprises, secret_at = dict(all_routes()), [], []
    for name, visits in ROUTES.items():
        for visit in visits:
            request = prepare(name, addresses[name], visit, objects)
            is_watched = make is not owner and visit.method == "POST" and name not in _OWN_SESSION
            before = is_watched and state_of_acme()
            response = send(browser, program, *request)
            if (answer := answer_of(response)) != visit.answers[column]:
                surprises.append(f"{visit.method} {name}: {answer}, not {visit.answers[column]}")
            if SECRET in text_of(response) + response.get("Location", ""):
                secret_at.append(name)
            assert "default-src 'none'" in response["Content-Security-Policy"], name
            assert not is_watched or state_of_acme() == before, name
            if make is owner and visit.method == "POST":
                objects.used_up()
    assert surprises == []
    assert len(secret_at) > 30 if make is owner else secret_at == []


def walk_single_sign_on():
    """In a process of its own, since these routes and their apps come with the settings."""
    addresses = dict(all_routes())
    assert addresses.keys() - ROUTES.keys() == SINGLE_SIGN_ON.keys()
    for column, make in enumerate(VISITORS):
        person, here = make and make(), {"headers": {"Host": "localhost"}}
        browser = person.client(**here) if person else Client(**here)
        before = state_of_acme(), browser.session.get(SESSION_KEY)
        for name, visits in SINGLE_SIGN_ON.items():
            for visit in visits:
                request = prepare(name, addresses[name], visit, {"provider_id": "oidc"})
                assert answer_of(send(browser, None, *request)) == visit.answers[column], request
                request = prepare(name, addresses[name], visit, {"provider_id": "other"})
                assert answer_of(send(browser, None, *request)) in (404, 405), request
        assert (state_of_acme(), browser.session.get(SESSION_KEY)) == before


@pytest.mark.only_on("sqlite")
def test_single_sign_on_adds_only_known_routes_and_they_let_nobody_in_by_themselves(tmp_path):
    with OidcProvider() as provider, Site(tmp_path, **provider.env) as site:
        site.django("import tests.dashboard.test_every_route as t; t.walk_single_sign_on()")


def test_the_walk_knows_every_socket_and_message():
    # The second refuses every other address.
    assert [str(route.pattern) for route in websocket_urlpatterns] == ["live/", ""]
    heard = {name for name in vars(LiveConsumer) if name.startswith(("live_", "receive"))}
    assert heard == {"live_update", "live_keepalive", "live_recheck", "receive"}


async def test_the_socket_tells_each_visitor_what_is_theirs_and_takes_no_orders(objects):
    waiting = unquote(objects.fixed["approvals_request"])
    run_id = await in_database(objects.shop.start, objects.starter, "refund", order(500))
    query = f"topic=runs&topic=requests&topic=run:{run_id}"
    async with AsyncExitStack() as stack:
        assert not (await stack.enter_async_context(opened(HERE, query))).accepted
        sockets = {}
        for make in (owner, teammate, outsider):
            socket = await stack.enter_async_context(opened(await cookie_of(make), query))
            await socket.until(lambda hint: hint.get("resync"))
            sockets[make] = socket
            for kind in ("live.update", "live.keepalive", "live.recheck", "approve"):
                said = {"type": kind, "approval_id": waiting, "decision": "approve"}
                await socket.send_input({"type": "websocket.receive", "text": json.dumps(said)})
        await objects.shop.runtime.advance(run_id)
        await sockets[owner].until(lambda hint: hint.get("waiting") == 2)
        for make in (teammate, outsider):
            # News of a run of their own comes after anything that they could have overheard.
            await in_database(objects.shop.start, await in_database(make), "chat", "Hi")
            hints = await sockets[make].until(lambda hint: "topics" in hint)
            assert hints[-1]["topics"] == ["runs"]
            assert not any(hint.get("waiting") or hint.get("arrivals") for hint in hints)
    assert (await in_database(Request.objects.get, pk=waiting)).status == "pending"
