"""Projects with their own AUTH_USER_MODEL, which Django settles once for each process."""

import subprocess
import sys

import httpx2
import pytest
from django.conf import settings
from django.core import mail
from django.core.management import CommandError, call_command
from django.test import Client, override_settings
from django.urls import reverse

from dashboard.audit.models import Entry
from dashboard.core.accounts import account_named, accounts
from dashboard.governance.controls import read_controls
from dashboard.tenancy.actors import actor_for_key, actor_for_user
from dashboard.tenancy.enrolment import add_account, add_principal
from dashboard.tenancy.erasure import erase
from dashboard.tenancy.invitations import invite
from dashboard.tenancy.keys import issue_key
from dashboard.tenancy.models import ApiKey
from tests.support.oidc import CLIENT_ID, CLIENT_SECRET, OidcProvider
from tests.support.people import PASSWORD
from tests.support.server import Site
from tests.support.shopfloor import SPEC

IMPORTS = """
import uuid
from django.contrib.auth.models import *
from django.db import models
"""
# Its table's name is a word of SQL, and its columns have names that our own tables use.
BY_ADDRESS = """
class Member(AbstractBaseUser, PermissionsMixin):
    key = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    address = models.EmailField(unique=True)
    display_name = models.CharField(max_length=50)
    recovery_code = models.CharField(max_length=50, default="not-for-the-trail")
    is_active = models.BooleanField(default=True, db_column="Enabled")
    USERNAME_FIELD = EMAIL_FIELD = "address"
    REQUIRED_FIELDS = ["display_name"]
    objects = BaseUserManager()

    class Meta:
        db_table = "user"

    def __str__(self):
        return f"Dear {self.display_name}"
"""
WITHOUT_ADDRESS = """
class Member(AbstractBaseUser, PermissionsMixin):
    badge = models.CharField(max_length=20, unique=True)
    born = models.DateField()
    is_active = models.BooleanField(default=True)
    USERNAME_FIELD = "badge"
    REQUIRED_FIELDS = ["born"]
    people = BaseUserManager()
"""
PROJECT = {
    "people/__init__.py": "",
    "people/migrations/__init__.py": "",
    "people/admin.py": "from django.contrib import admin\nfrom people.models import Member\n"
    "admin.site.register(Member)",
    "mysite.py": "from dashboard.settings import *\nINSTALLED_APPS = [*INSTALLED_APPS, 'people']\n"
    "AUTH_USER_MODEL = 'people.Member'\n"
    "PASSWORD_HASHERS = ['django.contrib.auth.hashers.MD5PasswordHasher']",
}
SINGLE_SIGN_ON = {
    # The walk starts a provider, and puts its address in place of this one.
    "HARNESSWEAVER_OIDC_ISSUER": "http://127.0.0.1",
    "HARNESSWEAVER_OIDC_CLIENT_ID": CLIENT_ID,
    "HARNESSWEAVER_OIDC_CLIENT_SECRET": CLIENT_SECRET,
}
ROOT, ANN = "root@example.com", "ann@example.com"
PASSWORDS = {"password1": PASSWORD, "password2": PASSWORD}


def project(folder, model, database=None, **env):
    for name, text in {**PROJECT, "people/models.py": IMPORTS + model}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return Site(folder, database, DJANGO_SETTINGS_MODULE="mysite", **env)


def migrate(site):
    command = [sys.executable, "-m", "django", "makemigrations", "people"]
    subprocess.run(command, env=site.env, cwd=site.folder, check=True)
    site.run("migrate")


def signed_in(name, password=PASSWORD):
    browser = Client(SERVER_NAME="localhost")
    browser.answer = browser.post("/sign-in/", {"username": name, "password": password})
    return browser


def invitation(by, name):
    principal = add_principal("acme", name, allow=["view"])
    type(principal).objects.filter(pk=principal.pk).update(kind="person")
    return reverse("join", args=[invite(actor_for_user(account_named(by)), principal.pk)])


def walk_the_accounts_pages():
    root, pages = signed_in(ROOT), "/admin/people/member/"
    assert pages in root.get("/admin/").text
    assert ROOT in root.get("/password/").text
    root.post(f"{pages}add/", {"address": ANN, "display_name": "Ann", **PASSWORDS})
    ann = account_named(ANN)
    assert ANN in root.get(pages, {"q": "ann"}).text
    assert root.get(f"{pages}{ann.pk}/password/").status_code == 200
    principal = add_principal("acme", "ann", account=ann)
    assert root.get(f"/admin/tenancy/principal/{principal.pk}/change/").status_code == 200
    key = issue_key(ApiKey(principal=principal), by="test")
    assert actor_for_key(key).id == "ann"

    with override_settings(
        EMAIL_IS_SET_UP=True, EMAIL_BACKEND="django.core.mail.backends.locmem.EmailBackend"
    ):
        root.post("/password/reset/", {"email": ANN})
    link = next(word for word in mail.outbox[0].body.split() if "/password/reset/" in word)
    assert "new_password1" in root.get(link, follow=True).text

    # A lockout is of one name, and not of everyone at that address.
    for _ in range(5):
        signed_in(ANN, "wrong")
    assert signed_in(ANN).answer.status_code == 429
    assert signed_in(ROOT).answer.status_code == 302
    root.post(pages, {"action": "unlock", "_selected_action": ann.pk})
    assert signed_in(ANN).answer.status_code == 302

    assert "Ann" in root.get(f"{pages}{ann.pk}/change/").text
    root.post(f"{pages}{ann.pk}/change/", {"display_name": "Ann"})
    assert actor_for_key(key) is None
    assert read_controls("acme").disabled_principals == {"ann", f"superuser:{ANN}"}
    assert "This account is disabled" in signed_in(ANN).answer.text

    assert "not-for-the-trail" not in str(list(Entry.objects.values()))
    assert ANN in str(list(Entry.objects.filter(action="account.changed").values()))
    erase(actor_for_user(account_named(ROOT)), principal.pk)
    assert account_named(ANN) is None
    assert not any(word in str(list(Entry.objects.values())) for word in (ANN, "Dear Ann"))


def walk_invitations():
    link, browser = invitation(ROOT, "ben"), Client(SERVER_NAME="localhost")
    form = {"display_name": "Ben", **PASSWORDS}
    assert "already exists" in browser.post(link, {"address": ROOT.title(), **form}).text
    browser.post(link, {"address": "ben@example.com", **form})
    assert browser.get("/access/").wsgi_request.actor.id == "ben"

    link, browser = invitation(ROOT, "cy"), Client(SERVER_NAME="localhost")
    with OidcProvider() as provider:
        client = settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"][0]
        client["settings"]["server_url"] = provider.url
        for verified in (False, True):
            provider.claims = {"sub": "1", "email": "cy@example.com", "email_verified": verified}
            to_provider = browser.post("/sign-in/oidc/", {"next": link}).url
            browser.get(httpx2.get(to_provider, trust_env=False).headers["location"])
            assert bool(account_named("cy@example.com")) == verified
    browser.post(link)
    assert browser.get("/access/").wsgi_request.actor.id == "cy"


def test_a_model_with_a_uuid_key_and_no_username(tmp_path, site_database):
    with project(tmp_path, BY_ADDRESS, site_database, **SINGLE_SIGN_ON) as site:
        migrate(site)
        add = (
            "principal",
            "add",
            "acme",
            "root",
            "--superuser",
            "--allow=view",
            "--password-stdin",
        )
        assert "Give it with --email" in site.run(*add, input=PASSWORD, check=False).stderr
        assert f"Username: {ROOT}" in site.run(*add, "--email", ROOT, input=PASSWORD).stdout
        site.django(f"from {__name__} import *\nwalk_the_accounts_pages()\nwalk_invitations()")

        key = site.run("token", "create", "acme", "root").stdout.strip()
        site.run("backup", "all.gz")
        restored = {"HARNESSWEAVER_HOME": str(tmp_path / "restored"), "DATABASE_URL": ""}
        site.run("restore", "all.gz", **restored)
        server = site.serve(SPEC, **restored)
        api = server.api(key)
        assert api.get("runs").status_code == 200
        api.get(f"{server.url}/sign-in/")
        token = api.cookies["csrftoken"]
        form = {"username": ROOT, "password": PASSWORD, "csrfmiddlewaretoken": token}
        page = api.post(f"{server.url}/sign-in/", data=form, follow_redirects=True)
        assert (page.status_code, page.url.path) == (200, "/")


def walk_without_addresses():
    with pytest.raises(CommandError, match="Make it on the Accounts page"):
        call_command("principal", "add", "acme", "b1", "--generate-password")
    accounts().create(badge="b1", born="1990-01-01")
    with pytest.raises(CommandError, match="no field for an email address"):
        call_command("principal", "add", "acme", "b1", "--username=b1", f"--email={ANN}")
    add_principal("acme", "root", account=add_account("b1", password=PASSWORD, superuser=True))
    root = signed_in("b1")
    assert "b1" in root.get("/admin/people/member/").text
    with override_settings(EMAIL_IS_SET_UP=True):
        assert root.post("/password/reset/", {"email": ANN}).status_code == 200
    form = {"badge": "b2", "born": "1991-02-03", **PASSWORDS}
    Client(SERVER_NAME="localhost").post(invitation("b1", "ben"), form)
    assert accounts().get(born="1991-02-03").principals.get().name == "ben"


@pytest.mark.only_on("sqlite")
def test_a_model_with_no_address_and_a_field_that_it_must_have(tmp_path):
    site = project(tmp_path, WITHOUT_ADDRESS)
    migrate(site)
    site.django(f"from {__name__} import *\nwalk_without_addresses()")


@pytest.mark.only_on("sqlite")
def test_a_model_that_lacks_a_field_is_told_which(tmp_path):
    model = WITHOUT_ADDRESS.replace(", PermissionsMixin", "")
    done = project(tmp_path, model).run("migrate", check=False)
    assert done.returncode == 2
    assert "AUTH_USER_MODEL is people.Member, which has no field is_superuser." in done.stderr
