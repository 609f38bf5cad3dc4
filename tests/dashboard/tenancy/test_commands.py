import io

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command

from dashboard.tenancy.access import Action, allows
from dashboard.tenancy.actors import actor_for_key
from dashboard.tenancy.models import ApiKey, Grant, Tenant

pytestmark = pytest.mark.django_db


def run(line):
    printed = io.StringIO()
    call_command(*line.split(), stdout=printed)
    return printed.getvalue()


def test_a_key_is_all_that_is_printed_and_carries_the_principals_access():
    run("principal add acme bot --role finance --role lead --allow run --allow view:a*")
    run("principal add acme bot --attr region=EU")
    key, after = run("token create acme bot").split("\n")
    actor = actor_for_key(key)
    assert after == ""
    assert (actor.principal.roles, actor.principal.attrs) == (("finance", "lead"), {"region": "EU"})
    assert [allows(actor, action, "other") for action in Action] == [True] + [False] * 4
    assert allows(actor, Action.VIEW, "answer")


def test_adding_again_only_adds():
    for allow in ("run", "run", "view"):
        run(f"principal add acme bot --allow {allow}")
    assert [grant.action for grant in Grant.objects.all()] == ["run", "view"]


def test_a_superuser_gets_a_generated_password():
    password = run("principal add acme root --superuser --generate-password").split()[-1]
    assert User.objects.get(is_superuser=True).check_password(password)


def test_a_password_is_read_from_standard_input_and_checked(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("short\na phrase with spaces\r\n"))
    with pytest.raises(CommandError, match="too short"):
        run("principal add acme ann --password-stdin")
    run("principal add acme ann --password-stdin")
    assert User.objects.get().check_password("a phrase with spaces")


def test_two_tenants_share_an_account_only_when_told_to():
    run("principal add acme ann --generate-password")
    run("principal add acme ann --generate-password")
    with pytest.raises(CommandError, match="--username ann"):
        run("principal add globex ann --generate-password")
    run("principal add globex ann --username ann")
    assert User.objects.get().principals.count() == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("principal add acme bot --allow aprove", "Did you mean 'approve'"),
        ("principal add a/b bot", "Tenant 'a/b': Use letters"),
        ("principal add acme bot --role <x>", "Role '<x>'"),
        ("principal add acme bot --allow run:a[b", "Write a task's name"),
        ("principal add acme ann --email nonsense", "valid email"),
        ("token create acme bot", "principal add acme bot"),
        ("token create acme bot --expires-in soon", "not a duration"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(line, message):
    with pytest.raises(CommandError, match=message):
        run(line)
    assert not Tenant.objects.exists()


def test_a_key_can_expire():
    run("principal add acme bot")
    run("token create acme bot --expires-in 90d")
    key = ApiKey.objects.get()
    assert (key.expires_at - key.created_at).days == 90
