import httpx2
import pytest
from asgiref.sync import async_to_sync
from django.core.handlers.asgi import ASGIHandler

from dashboard.api.direct import DirectRoutes
from dashboard.tenancy.keys import revoke_key
from dashboard.tenancy.models import ApiKey
from tests.support.people import outsider, owner
from tests.support.shopfloor import order


async def never(scope, receive, send):
    pytest.fail("The request was passed on to Django.")


@async_to_sync
async def ask(application, method, path, headers, **options):
    transport = httpx2.ASGITransport(application)
    async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as client:
        return await client.request(method, f"/api/v1/{path}", headers=headers, **options)


def test_the_short_way_answers_as_django_does(shop, settings):
    olivia = owner()
    run_id, key = shop.run(olivia, "refund", order()).run_id, olivia.bearer()
    once, start = key | {"Idempotency-Key": "a"}, {"json": {"task": "chat", "input": "Hello"}}

    def status_of(method, path, headers, **options):
        short = ask(DirectRoutes(never), method, path, headers, **options)
        long = ask(ASGIHandler(), method, path, headers, **options)
        assert (short.text, dict(short.headers)) == (long.text, dict(long.headers))
        assert short.status_code == long.status_code
        return short.status_code

    assert status_of("POST", "runs", once, **start) == 202
    assert status_of("POST", "runs", key, content=b"{") == 422
    assert status_of("GET", f"runs/{run_id}", key) == 200
    assert status_of("GET", "runs?limit=1", key) == 200
    assert status_of("GET", f"runs/{run_id}", outsider().bearer()) == 404
    assert status_of("GET", "runs/a%00", key) == 404
    assert status_of("GET", f"runs?{'&a=1' * 2000}", key) == 400
    assert status_of("DELETE", "runs", key) == 405
    assert status_of("GET", "runs", {"Authorization": "Basic abc"}) == 401
    assert status_of("GET", "runs", key | {"Host": "elsewhere.example"}) == 400
    revoke_key(ApiKey.objects.get(principal=olivia.row), by=olivia.id)
    assert status_of("GET", f"runs/{run_id}", key) == 401
    settings.SECURE_SSL_REDIRECT = True
    assert status_of("GET", "runs", key) == 301


def stamping(get_response):
    def stamp(request):
        response = get_response(request)
        response["X-Stamp"] = "seen"
        return response

    return stamp


def test_a_project_s_own_middleware_sees_every_request(store, settings):
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, f"{__name__}.stamping"]
    answer = ask(DirectRoutes(ASGIHandler()), "GET", "runs", owner().bearer())
    assert (answer.status_code, answer.headers["X-Stamp"]) == (200, "seen")


def test_a_session_still_needs_its_csrf_token(store):
    cookie = {"Cookie": f"sessionid={owner().client().session.session_key}"}
    application = DirectRoutes(ASGIHandler())
    assert ask(application, "GET", "runs", cookie).status_code == 200
    assert ask(application, "POST", "runs", cookie, json={"task": "chat"}).status_code == 403
