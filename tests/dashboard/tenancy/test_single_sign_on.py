"""Single sign-on against providers on loopback.

allauth is installed only where an issuer is set, so each walk runs in a process of its own.
"""

import httpx2
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client

from dashboard.core.schema import migrate
from dashboard.tenancy.enrolment import add_account, add_principal
from tests.support.oidc import OidcProvider
from tests.support.server import Site

UNKNOWN = "no account here"


def awaited(name):
    add_principal("acme", name, account=add_account(name, email=f"{name}@example.com"))


def sign_in(provider, **claims):
    """The id of whoever is then signed in, or else the text of the page."""
    settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"][0]["settings"]["server_url"] = (
        provider.url
    )
    provider.claims, browser = claims, Client(SERVER_NAME="localhost")
    to_provider = browser.post("/sign-in/oidc/", {"next": "/access/"}).url
    back = httpx2.get(to_provider, trust_env=False).headers["location"]
    page = browser.get(back, follow=True)
    return page.wsgi_request.actor.id if hasattr(page.wsgi_request, "actor") else page.text


def walk_the_claims(provider):
    for name in ("ann", "ben", "cy", "di"):
        awaited(name)
    ann = {"sub": "1", "email": "ann@example.com"}
    assert "say that its address is verified" in sign_in(provider, **ann)
    assert UNKNOWN in sign_in(provider, **ann, xms_edov=False)

    # As Entra does it: the ID token has the claim, and the userinfo endpoint doesn't.
    provider.userinfo = ann
    assert sign_in(provider, **ann, xms_edov=True) == "ann"
    assert "didn&#x27;t complete" in sign_in(provider, sub="someone else")
    provider.userinfo = None

    settings.OIDC_TRUSTS_EMAIL = True
    assert UNKNOWN in sign_in(provider, sub="2", email="ben@example.com", email_verified="false")
    assert sign_in(provider, sub="2", email="ben@example.com") == "ben"
    assert UNKNOWN in sign_in(provider, sub="3", email="ben@example.com")
    settings.OIDC_TRUSTS_EMAIL = False

    User.objects.filter(username="ben").update(is_active=False)
    assert "This account is disabled" in sign_in(provider, sub="2")


def walk_a_change_of_issuer(old, new):
    assert UNKNOWN in sign_in(new, sub="1")
    assert sign_in(new, sub="1", email="cy@example.com", email_verified=True) == "cy"
    assert sign_in(new, sub="9", email="ann@example.com", email_verified=True) == "ann"
    assert [sign_in(provider, sub="1") for provider in (old, new)] == ["ann", "cy"]


def walk_an_upgrade(old, new):
    from allauth.socialaccount.models import SocialAccount

    call_command("migrate", "tenancy", "0002", verbosity=0)
    received = {"id_token": {"iss": old.url, "sub": "7"}, "userinfo": {"sub": "7"}}
    di = User.objects.get(username="di")
    SocialAccount.objects.create(user=di, provider="oidc", uid="7", extra_data=received)
    migrate()
    assert UNKNOWN in sign_in(new, sub="7")
    assert sign_in(old, sub="7") == "di"


def walk():
    migrate()
    with OidcProvider() as old, OidcProvider() as new:
        walk_the_claims(old)
        walk_a_change_of_issuer(old, new)
        walk_an_upgrade(old, new)


def test_an_identity_is_its_issuer_and_subject_and_an_address_must_be_vouched_for(
    tmp_path, site_database
):
    with OidcProvider() as provider, Site(tmp_path, site_database, **provider.env) as site:
        site.django("import tests.dashboard.tenancy.test_single_sign_on as t; t.walk()")
