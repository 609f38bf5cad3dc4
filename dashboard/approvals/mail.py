"""The channel `django.email`: a link for each person who may answer a request."""

import asyncio
from email.utils import parseaddr
from smtplib import SMTPDataError, SMTPRecipientsRefused

from django.conf import settings
from django.core.mail import EmailMessage, get_connection

from dashboard.approvals.models import Request
from dashboard.approvals.staffing import Staff
from dashboard.core.accounts import email_of
from dashboard.core.database import in_database
from dashboard.tenancy.access import Action, allows
from dashboard.tenancy.actors import actor_for_principal
from dashboard.tenancy.models import Principal
from harnessweaver import ApprovalRequest, Envelope
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.engine import why_not
from harnessweaver.errors import ProviderError
from harnessweaver.ports import network_allowed
from harnessweaver.providers.builtin.channels import wording
from harnessweaver.providers.builtin.channels.recipients import Recipients


async def mail_approvers(
    request: ApprovalRequest, env: Envelope, config: wording.LinkingConfig, recipients: Recipients
) -> None:
    if not network_allowed():
        raise ProviderError("The channel django.email calls out, which test mode forbids.")
    if not settings.EMAIL_IS_SET_UP:
        raise ProviderError("No email was sent. Set HARNESSWEAVER_SMTP_URL to a mail server.")
    if (link := config.link(request)) is None:
        raise ProviderError("No email was sent. Set HARNESSWEAVER_URL, for the link in it.")
    stored = await in_database(_still_open, request.approval_id)
    if stored is None:
        return
    title, facts = wording.headline(request, env), wording.facts(request, env, link)
    message_id = wording.message_id(request)
    approvers, administrators = await in_database(_addresses, stored)
    await _mail(approvers, message_id, title, facts, recipients)
    if administrators and (shortage := await in_database(Staff(stored.tenant).shortage, stored)):
        warning = f"Not enough people can answer: {title}"
        lines = [wording.one_line(shortage), "", *facts]
        await _mail(administrators, f"{message_id}_short", warning, lines, recipients)
    elif not approvers:
        raise ProviderError("No email was sent: nobody who may answer has an email address.")


async def _mail(
    addresses: list[str], message_id: str, title: str, lines: list[str], recipients: Recipients
) -> None:
    if not addresses:
        return
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    headers = {
        # The same for a redelivery, so that a mailbox shows it once.
        "Message-ID": f"<{message_id}@{domain}>",
        "Auto-Submitted": "auto-generated",
    }
    subject = title.replace("=?", "= ?")[:200]
    body = "\n".join([title, "", *lines])
    addresses = recipients.still_to_reach(message_id, addresses)
    messages = [EmailMessage(subject, body, to=[address], headers=headers) for address in addresses]
    try:
        refused = await asyncio.to_thread(_send, messages)
    except OSError as error:
        raise ProviderError(
            f"The mail server {settings.EMAIL_HOST} did not take the email "
            f"({type(error).__name__}). Check HARNESSWEAVER_SMTP_URL.",
            retryable=True,
        ) from None
    recipients.settle(message_id, addresses, refused)


def _still_open(approval_id: str) -> StoredRequest | None:
    row = Request.objects.filter(pk=approval_id, status="pending").first()
    return row.stored() if row else None


def _addresses(stored: StoredRequest) -> tuple[list[str], list[str]]:
    """Of those whose turn it is, and of the tenant's administrators."""
    people = Principal.objects.filter(
        tenant__slug=stored.tenant, is_active=True, user__is_active=True
    )
    approvers, administrators = set(), set()
    for person in people.select_related("tenant", "user"):
        assert person.user is not None
        if not (address := email_of(person.user)):
            continue
        actor = actor_for_principal(person)
        refusal = why_not(stored, actor.principal, separate_duties=True)
        if refusal is None and allows(actor, Action.APPROVE, stored.task):
            approvers.add(address)
        if actor.is_admin or person.user.is_superuser:
            administrators.add(address)
    return sorted(approvers), sorted(administrators)


def _send(messages: list[EmailMessage]) -> dict[str, int]:
    """Returns the code for each address that was refused. One refusal doesn't stop the others."""
    refused: dict[str, int] = {}
    if not messages:
        return refused
    with get_connection() as server:
        for message in messages:
            try:
                server.send_messages([message])
            except SMTPRecipientsRefused as error:
                refused[message.to[0]] = min(code for code, _ in error.recipients.values())
            except SMTPDataError as error:
                refused[message.to[0]] = error.smtp_code
    return refused
