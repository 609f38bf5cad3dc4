"""What the channels say, and where they point."""

import os
from typing import Annotated
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict

from harnessweaver import ApprovalRequest, Envelope, RunResult
from harnessweaver.kit import digest_of

_HEADLINES = {
    "approval": "Approval needed: {tool} in {task}",
    "unknown_outcome": "Check needed: did {tool} happen in {task}?",
    "diverged": "Check needed: would {tool} repeat an earlier call in {task}?",
    "question": "Answer needed: a question in {task}",
}


def check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("Write a full address that starts with http:// or https://")
    return url


WebAddress = Annotated[str, AfterValidator(check_url)]


class LinkingConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # The dashboard's address as its readers see it; HARNESSWEAVER_URL by default.
    link_base: WebAddress | None = None

    def link(self, subject: ApprovalRequest | RunResult) -> str | None:
        base = (self.link_base or os.environ.get("HARNESSWEAVER_URL", "")).strip().rstrip("/")
        if not base:
            return None
        if isinstance(subject, RunResult):
            return f"{base}/runs/{quote(subject.run_id, safe='')}/"
        return f"{base}/approvals/{quote(subject.approval_id, safe='')}/"


def message_id(subject: ApprovalRequest | RunResult) -> str:
    """An id by which a receiver can drop duplicates.

    A redelivery keeps it, but it changes with a request's role or stage, or if a run ends again.
    """
    if isinstance(subject, RunResult):
        ended = subject.ended_at and subject.ended_at.timestamp()
        return f"msg_{digest_of([subject.run_id, subject.status, ended])}"
    turn = [subject.stage, *subject.approver_roles] if subject.stage else []
    return f"msg_{digest_of([subject.run_id, subject.approval_id, subject.approver_role, *turn])}"


def one_line(text: str) -> str:
    """The text without line breaks or control characters, which could forge a header or a line, or
    steer a terminal.
    """
    return "".join(character if character.isprintable() else " " for character in text)


def headline(subject: ApprovalRequest | RunResult, env: Envelope) -> str:
    task = env.task or "a session"
    if isinstance(subject, RunResult):
        return one_line(f"Run of {task}: {subject.status}")
    tool = subject.call.name if subject.call else None
    return one_line(_HEADLINES[subject.kind].format(tool=tool or "the output", task=task))


def facts(subject: ApprovalRequest | RunResult, env: Envelope, link: str | None) -> list[str]:
    """The notification's labelled lines.

    Arguments and output are left out, since only someone who has signed in may see them.
    """
    rows: dict[str, str | None] = {"Tenant": env.tenant, "Started by": env.principal.id}
    if isinstance(subject, ApprovalRequest):
        expires = subject.expires_at
        rows = {
            "Reason": subject.reason,
            "Role": ", ".join(subject.approver_roles) or subject.approver_role,
            **rows,
            "Expires": f"{expires:%Y-%m-%d %H:%M %Z}" if expires else None,
            "Request": subject.approval_id,
        }
    rows |= {"Run": subject.run_id, "Open": link}
    return [f"{label}: {one_line(value)}" for label, value in rows.items() if value]
