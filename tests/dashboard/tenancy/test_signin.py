import re
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from dashboard.audit.models import Entry
from dashboard.tenancy.enrolment import add_account, add_principal
from dashboard.tenancy.models import Principal
from tests.support.people import PASSWORD, outsider, owner, superuser, teammate

pytestmark = pytest.mark.django_db

NEW_PASSWORD = "a wholly different phrase"
NEW_PASSWORDS = {"new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD}


def sign_in(client, name="theo", password=PASSWORD, extra=None, **request):
    form = {"username": name, "password": password, **(extra or {})}
    return client.post(reverse("sign-in"), form, **request)


def acting(client):
    """Who the client is and where, or None if it is sent away."""
    response = client.get(reverse("access"))
    if response.status_code != 200:
        return None
    return response.wsgi_request.actor.id, response.wsgi_request.actor.tenant


def account_entries(tenant="acme"):
    entries = Entry.objects.filter(tenant=tenant, action__startswith="account.").order_by("seq")
    return list(entries.values_list("action", "actor"))


def test_signing_in_leads_back_to_the_page_and_is_audited(client):
    teammate()
    assert client.get("/access/").url == "/sign-in/?next=%2Faccess%2F"
    assert sign_in(client, extra={"next": "/access/"}).url == "/access/"
    assert acting(client) == ("theo", "acme")
    client.post(reverse("sign-out"))
    assert acting(client) is None
    assert account_entries() == [("account.signed_in", "theo"), ("account.signed_out", "theo")]


def test_neither_signing_in_nor_switching_leads_to_another_site(client):
    teammate()
    elsewhere = {"next": "https://elsewhere.example/"}
    assert sign_in(client, extra=elsewhere).url == "/"
    assert client.post(reverse("switch-tenant"), {"tenant": "acme", **elsewhere}).url == "/"


def test_signing_in_needs_the_csrf_token():
    teammate()
    assert sign_in(Client(enforce_csrf_checks=True)).status_code == 403


@pytest.mark.parametrize(
    "name", ["", "a\0b", "x" * 5_000, "<b>"], ids=["empty", "nul", "long", "markup"]
)
def test_an_odd_name_is_just_a_wrong_one(client, name):
    response = sign_in(client, name)
    assert response.status_code == 200
    assert response.context["form"].errors


def test_five_wrong_passwords_lock_one_address_out_for_a_while(client):
    teammate()
    statuses = [sign_in(client, password="wrong").status_code for _ in range(5)]
    assert statuses == [200, 200, 200, 200, 429]
    assert "locked for 15 min" in sign_in(client).text
    assert acting(client) is None
    assert account_entries() == [("account.sign_in_failed", "theo")] * 4 + [
        ("account.locked_out", "theo")
    ]
    assert sign_in(Client(REMOTE_ADDR="192.0.2.7")).status_code == 302

    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))
    assert sign_in(client).status_code == 302


def test_behind_a_proxy_only_the_address_that_it_appended_counts(client, settings):
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    teammate()
    for number in range(5):
        forwarded = {"X-Forwarded-For": f"192.0.2.{number}, 198.51.100.1"}
        response = sign_in(client, password="wrong", headers=forwarded)
    assert response.status_code == 429


@pytest.mark.parametrize(
    ("forwarded", "address"),
    [
        ("192.0.2.9, 198.51.100.1:50412", "198.51.100.1"),
        ("[2001:db8::1]:443", "2001:db8::1"),
        ("[2001:db8::1]", "2001:db8::1"),
        ("2001:db8::1:443", "2001:db8::1:443"),
    ],
)
def test_a_port_behind_the_forwarded_address_is_left_out(client, settings, forwarded, address):
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    teammate()
    sign_in(client, password="wrong", headers={"X-Forwarded-For": forwarded})
    assert AccessAttempt.objects.get().ip_address == address


def test_a_disabled_person_is_told_so_and_not_sent_for_an_invitation():
    client = teammate().client()
    Principal.objects.update(is_active=False)
    page = client.get("/", follow=True).text
    assert "has disabled you" in page
    assert "invitation" not in page


def test_only_the_right_password_shows_that_an_account_is_disabled(client):
    teammate()
    User.objects.update(is_active=False)
    assert "is disabled" in sign_in(client).text
    for password in ["wrong"] * 4 + [PASSWORD]:
        assert "is disabled" not in sign_in(client, password=password).text


def test_changing_the_password_ends_the_other_sessions():
    theo = teammate()
    here, elsewhere = theo.client(), theo.client()
    weak = {"old_password": PASSWORD, "new_password1": "short", "new_password2": "short"}
    assert "too short" in here.post(reverse("password-change"), weak).text
    here.post(reverse("password-change"), {"old_password": PASSWORD, **NEW_PASSWORDS})
    assert (acting(here), acting(elsewhere)) == (("theo", "acme"), None)
    assert ("account.password_changed", "theo") in account_entries()


def test_a_reset_link_works_once_and_lifts_a_lockout(client, settings, mailoutbox):
    settings.EMAIL_IS_SET_UP = True
    teammate()
    for _ in range(5):
        sign_in(client, password="wrong")
    answers = [
        client.post(reverse("password-reset"), {"email": f"{name}@example.com"}).url
        for name in ("theo", "nobody")
    ]
    assert answers == [reverse("sign-in")] * 2
    [message] = mailoutbox
    link = re.search(r"http://\S+", message.body)[0]
    client.post(client.get(link).url, NEW_PASSWORDS)
    assert sign_in(client, password=NEW_PASSWORD).status_code == 302
    assert "no longer works" in Client().get(link).text


def test_without_email_the_reset_page_says_whom_to_ask(client, mailoutbox):
    teammate()
    response = client.post(reverse("password-reset"), {"email": "theo@example.com"})
    assert "Ask a superuser" in response.text
    assert not mailoutbox


def test_a_person_switches_between_their_own_tenants_only():
    theo = teammate()
    outsider()
    add_principal("initech", "t.mate", account=theo.user)
    client = theo.client()
    assert "globex" not in client.get(reverse("switch-tenant")).text
    for tenant in ("globex", "nowhere", "", "\0"):
        assert client.post(reverse("switch-tenant"), {"tenant": tenant}).status_code == 404
    client.post(reverse("switch-tenant"), {"tenant": "initech"})
    assert acting(client) == ("t.mate", "initech")


def test_a_form_opened_in_one_tenant_cannot_act_on_the_next():
    outsider()
    client = superuser().client(enforce_csrf_checks=True)
    opened = {"csrfmiddlewaretoken": str(client.get(reverse("pauses")).context["csrf_token"])}
    assert client.post(reverse("switch-tenant"), {"tenant": "globex", **opened}).status_code == 302
    assert client.post(reverse("pauses"), {"key": "tenant", **opened}).status_code == 403


def test_someone_disabled_in_a_tenant_is_not_silently_moved_to_another():
    theo = teammate()
    add_principal("initech", "t.mate", account=theo.user)
    client = theo.client()
    Principal.objects.filter(name="theo").update(is_active=False)
    assert client.get("/access/").url.startswith(reverse("switch-tenant"))


def test_a_superusers_visit_is_in_the_tenants_trail():
    outsider()
    client = superuser().client()
    client.post(reverse("switch-tenant"), {"tenant": "globex"})
    assert acting(client) == ("superuser:sue", "globex")
    assert Entry.objects.get(tenant="globex", action="tenant.entered").actor == "superuser:sue"


def test_the_first_superuser_has_somewhere_to_start(client):
    add_account("root", password=PASSWORD, superuser=True)
    sign_in(client, "root")
    assert client.get(reverse("admin:tenancy_tenant_add")).status_code == 200


def invitation_for(principal):
    Principal.objects.filter(pk=principal.pk).update(kind="person")
    page = owner().client().post(reverse("principal-invite", args=[principal.pk]))
    return page.context["secret"]


def test_an_invitation_makes_an_account_once(client):
    link = invitation_for(add_principal("acme", "ann"))
    account = {"username": "ann.lee", "password1": NEW_PASSWORD, "password2": NEW_PASSWORD}
    assert client.post(link, {**account, "password2": "other"}).context["form"].errors
    client.post(link, {**account, "is_superuser": "on"})
    assert acting(client) == ("ann", "acme")
    assert not User.objects.get(username="ann.lee").is_superuser
    assert Client().get(link).status_code == 404


def test_an_invitation_adds_a_tenant_to_an_account_only_when_its_owner_agrees():
    link, client = invitation_for(add_principal("acme", "guest")), outsider().client()
    assert "Join with the account" in client.get(link).text
    assert acting(client) == ("otto", "globex")
    client.post(link)
    assert acting(client) == ("guest", "acme")


def test_inviting_again_gives_away_the_place_and_never_the_account(client):
    otto = outsider()
    link = invitation_for(add_principal("acme", "guest", account=otto.user))
    client.post(link, {"username": "new", "password1": NEW_PASSWORD, "password2": NEW_PASSWORD})
    assert client.post(reverse("switch-tenant"), {"tenant": "globex"}).status_code == 404
    assert User.objects.get(username="otto").check_password(PASSWORD)


def test_a_replaced_or_expired_invitation_is_refused(client):
    ann = add_principal("acme", "ann")
    first, second = invitation_for(ann), invitation_for(ann)
    assert [client.get(link).status_code for link in (first, second)] == [404, 200]
    Principal.objects.update(invitation_expires_at=timezone.now())
    assert client.get(second).status_code == 404


def test_one_account_cannot_hold_two_places_in_a_tenant():
    link = invitation_for(add_principal("acme", "second"))
    assert teammate().client().post(link).status_code == 400
