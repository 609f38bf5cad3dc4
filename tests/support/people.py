"""The standing test users. Each call needs the database, and may be repeated."""

from dataclasses import dataclass

from django.test import Client

from dashboard.tenancy.access import Action
from dashboard.tenancy.actors import actor_for_user
from dashboard.tenancy.enrolment import add_account, add_principal
from dashboard.tenancy.keys import issue_key
from dashboard.tenancy.models import ApiKey, Principal

TENANT = "acme"
OTHER_TENANT = "globex"
PASSWORD = "correct horse battery"


@dataclass(frozen=True)
class Person:
    row: Principal

    @property
    def id(self):
        return self.row.name

    @property
    def user(self):
        return self.row.user

    @property
    def actor(self):
        """A fresh snapshot."""
        return actor_for_user(self.user, self.row.tenant.slug)

    def client(self, **options):
        """A signed-in test client."""
        client = Client(**options)
        client.force_login(self.user)
        return client

    def key(self):
        return issue_key(ApiKey(principal=self.row), by=self.id)

    def bearer(self):
        """Headers with a new API key."""
        return {"Authorization": f"Bearer {self.key()}"}


def make_person(name, *, tenant=TENANT, roles=(), allow=(), superuser=False, **details):
    """Each of `allow` is an action or `action:pattern`. `details`: attrs and display_name."""
    account = add_account(name, password=PASSWORD, email=f"{name}@example.com", superuser=superuser)
    return Person(add_principal(tenant, name, roles=roles, allow=allow, account=account, **details))


def owner():
    """Administers acme, may do everything there, and has the finance role."""
    return make_person("olivia", roles=["finance"], allow=list(Action), display_name="Olivia Owner")


def teammate():
    """Belongs to acme and may start any task; sees only his own runs."""
    return make_person("theo", allow=["run"], display_name="Theo Teammate")


def outsider():
    """All that the owner is, but in globex."""
    return make_person(
        "otto",
        tenant=OTHER_TENANT,
        roles=["finance"],
        allow=list(Action),
        display_name="Otto Outsider",
    )


def superuser():
    """Belongs to acme, with no grant of her own."""
    return make_person("sue", superuser=True, display_name="Sue Superuser")
