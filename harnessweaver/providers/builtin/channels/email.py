"""Mails approvers a link to the request."""

import asyncio
import re
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, model_validator

from harnessweaver import ApprovalRequest, Duration, Envelope, RunResult, provider
from harnessweaver.errors import ProviderError
from harnessweaver.kit import secret_from_env
from harnessweaver.ports import network_allowed
from harnessweaver.providers.builtin.channels.recipients import Recipients
from harnessweaver.providers.builtin.channels.wording import (
    LinkingConfig,
    facts,
    headline,
    message_id,
)

if TYPE_CHECKING:
    from email.message import EmailMessage

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_MAILBOX = r"[^\s@<>,]+@[^\s@<>,]+"


def _check_address(address: str) -> str:
    if not (address.isprintable() and re.fullmatch(rf"{_MAILBOX}|[^<>]*<{_MAILBOX}>", address)):
        raise ValueError("Write one address, as ana@example.com or Ana <ana@example.com>")
    return address


_Address = Annotated[str, AfterValidator(_check_address)]
_Addresses = Annotated[
    tuple[_Address, ...],
    BeforeValidator(lambda value: (value,) if isinstance(value, str) else value),
]


class EmailConfig(LinkingConfig):
    host: str
    port: int | None = Field(default=None, gt=0, lt=65_536)
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: str | None = None
    password_env: str | None = None
    sender: _Address = Field(validation_alias=AliasChoices("from", "sender"))
    to: _Addresses = ()
    # Who is told of a request for each role, in place of `to`.
    roles: dict[str, _Addresses] = {}
    timeout: Duration = timedelta(seconds=10)

    @model_validator(mode="after")
    def _check_complete(self) -> Self:
        if not self.to and not self.roles:
            raise ValueError("Name the recipients in `to`, or for each role in `roles`")
        if (self.username is None) != (self.password_env is None):
            raise ValueError("Give both `username` and `password_env`, or neither")
        return self


@provider(
    port="ApprovalChannel",
    name="email",
    config=EmailConfig,
    latency_class="slow",
    sample={"host": "smtp.example", "from": "desk@example.com", "to": "lead@example.com"},
)
class EmailChannel:
    def __init__(self, config: EmailConfig) -> None:
        self._config = config
        self._recipients = Recipients()

    async def notify(self, request: ApprovalRequest, env: Envelope) -> None:
        config, roles = self._config, request.approver_roles or (request.approver_role or "",)
        recipients = (address for role in roles for address in config.roles.get(role, config.to))
        await self._deliver(request, env, tuple(dict.fromkeys(recipients)))

    async def run_ended(self, result: RunResult, env: Envelope) -> None:
        await self._deliver(result, env, self._config.to)

    async def _deliver(
        self, subject: ApprovalRequest | RunResult, env: Envelope, recipients: tuple[str, ...]
    ) -> None:
        from email.message import EmailMessage
        from email.utils import formatdate, parseaddr

        if not network_allowed():
            raise ProviderError("The email channel calls out, which test mode forbids.")
        if not recipients:
            raise ProviderError("No email was sent: neither `roles` nor `to` names anyone for it.")
        title = headline(subject, env)
        domain = self._config.sender.rpartition("@")[2].rstrip(">")
        message = EmailMessage()
        message["From"] = self._config.sender
        message["To"] = ", ".join(recipients)
        # The email package decodes `=?...?=`, which could bring a line break back in.
        message["Subject"] = title.replace("=?", "= ?")[:200]
        message["Date"] = formatdate(usegmt=True)
        message["Message-ID"] = f"<{message_id(subject)}@{domain}>"
        message["Auto-Submitted"] = "auto-generated"
        lines = [title, "", *facts(subject, env, self._config.link(subject))]
        message.set_content("\n".join(lines))
        addresses = [parseaddr(recipient)[1] for recipient in recipients]
        addresses = self._recipients.still_to_reach(message_id(subject), addresses)
        try:
            refused = await asyncio.to_thread(self._send, message, addresses)
        except LookupError as error:
            raise ProviderError(f"No email was sent. {error}") from None
        except OSError as error:
            raise ProviderError(
                f"The mail server {self._config.host} did not take the email "
                f"({type(error).__name__}). Check host, port, security and the login.",
                retryable=True,
            ) from None
        self._recipients.settle(message_id(subject), addresses, refused)

    def _send(self, message: "EmailMessage", addresses: list[str]) -> dict[str, int]:
        """Returns the code for each address that the server refused."""
        import smtplib
        import ssl

        config = self._config
        password = secret_from_env(config.password_env) if config.password_env else ""
        port = config.port or _PORTS[config.security]
        seconds = config.timeout.total_seconds()
        with (
            smtplib.SMTP_SSL(
                config.host, port, timeout=seconds, context=ssl.create_default_context()
            )
            if config.security == "tls"
            else smtplib.SMTP(config.host, port, timeout=seconds)
        ) as server:
            if config.security == "starttls":
                server.starttls(context=ssl.create_default_context())
            if config.username:
                server.login(config.username, password)
            try:
                refused = server.send_message(message, to_addrs=addresses)
            except smtplib.SMTPRecipientsRefused as error:
                # Nobody has it. After a 421, the error doesn't list the other addresses.
                refused = dict.fromkeys(addresses, (421, b"")) | error.recipients
        return {address: code for address, (code, _) in refused.items()}
