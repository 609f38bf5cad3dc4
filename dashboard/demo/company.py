"""The demo's tenant: its accounts, documents, spend limit and a draft profile."""

import json
import os
import secrets
from dataclasses import dataclass
from decimal import Decimal

from django.conf import settings
from django.db import transaction

from dashboard.core.accounts import account_named
from dashboard.demo.desks import GATEWAY, HELP_DESK
from dashboard.governance.models import Profile, SpendLimit
from dashboard.knowledge.models import Document
from dashboard.tenancy.enrolment import add_account, add_principal
from dashboard.tenancy.models import Tenant
from harnessweaver.support.yamlfiles import read_yaml

TENANT = "demo"
# The service account behind the gateway's calls in the history.
AGENT = "shop-agent"

_DRAFT = """\
# Press "Try on recent runs" to see what this changes.
policy:
  rules:
    - id: review-above-50
      when: "tool.name == 'refund' && args.amount_usd > 50"
      effect: require_approval
      reason: Refunds above $50 need a second look
    - id: deny-above-400
      when: "tool.name == 'refund' && args.amount_usd > 400"
      effect: deny
      reason: Refunds above $400 go through accounts payable
"""


@dataclass(frozen=True, slots=True)
class Account:
    name: str
    title: str
    purpose: str
    allow: tuple[str, ...]
    is_superuser: bool = False


ACCOUNTS = (
    Account("finance", "Finance lead", "starts tasks and approves", ("run", "view", "approve")),
    Account("support", "Support agent", "starts tasks", ("run", "view")),
    Account("admin", "Administrator", "manages everything", ("run", "view", "manage"), True),
)


def passwords() -> dict[str, str]:
    """Generated once, and kept beside the database so that each start can print them."""
    path = settings.HARNESSWEAVER_HOME / "demo-passwords.json"
    if not path.exists():
        draft = path.with_suffix(".new")
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:  # noqa: PTH123
            json.dump({account.name: secrets.token_hex(8) for account in ACCOUNTS}, file)
        draft.replace(path)
    return dict(json.loads(path.read_text()))


@transaction.atomic
def create_company() -> bool:
    """False if it exists already. What a visitor has changed since is left alone."""
    if Tenant.objects.filter(slug=TENANT).exists():
        return False
    tenant = Tenant.objects.create(slug=TENANT, name="Demo shop")
    for each in ACCOUNTS:
        user = account_named(each.name) or add_account(
            each.name, password=passwords()[each.name], superuser=each.is_superuser
        )
        add_principal(
            TENANT,
            each.name,
            roles=[] if each.is_superuser else [each.name],
            allow=each.allow,
            display_name=each.title,
            account=user,
        )
    add_principal(TENANT, AGENT, allow=[f"run:{GATEWAY}"], display_name="Shop's own agent")
    for item in read_yaml(HELP_DESK / "handbook.yaml").value:
        Document.objects.create(
            tenant=TENANT,
            slug=item["id"],
            title=item["title"],
            body=item["content"],
            roles=item.get("acl", {}).get("roles", []),
        )
    SpendLimit.objects.create(tenant=tenant, max_usd=Decimal(5))
    Profile.objects.create(kind=Profile.Kind.TENANT, name="tenant", tenant=tenant, draft=_DRAFT)
    return True
