"""Requests for a person's answer, and the outbox. Only `dashboard.store` writes these."""

from django.db import models
from django.db.models import Q

from dashboard.runs.fields import IdField
from dashboard.runs.models import Run
from dashboard.store import payloads
from harnessweaver.contract.requests import RequestStatus, StoredRequest


class Request(models.Model):
    """`payload` is the request. The other columns copy from it what lists filter and sort by."""

    approval_id = IdField(primary_key=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="requests")
    # Orders the requests of one run.
    position = models.IntegerField(db_default=0)
    app = models.TextField()
    tenant = models.TextField()
    task = models.TextField(blank=True)
    status = models.TextField(choices=[(status.value, status.value) for status in RequestStatus])
    kind = models.TextField()
    tool = models.TextField(blank=True)
    risk = models.TextField(blank=True)
    approver_role = models.TextField(blank=True)
    requested_by = models.TextField()
    # Who cast the latest vote.
    answered_by = models.TextField(blank=True)
    # `dashboard.store.inbox_columns` fills these three.
    wanted_roles = models.TextField(blank=True)
    barred = models.TextField(blank=True)
    urgency = models.BigIntegerField()
    revision = models.IntegerField()
    requested_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True, blank=True)
    due_at = models.DateTimeField(null=True, blank=True)
    resolved_at = models.DateTimeField(null=True, blank=True)
    payload = models.TextField()

    class Meta:
        indexes = [
            # The last three columns let the inbox's count, which every page shows, be read from the
            # index alone.
            models.Index(
                fields=["tenant", "status", "urgency", "task", "wanted_roles", "barred"],
                name="request_inbox",
            ),
            models.Index(fields=["tenant", "requested_at"], name="request_by_time"),
            models.Index(
                fields=["tenant", "resolved_at"],
                name="request_history",
                condition=Q(resolved_at__isnull=False),
            ),
            models.Index(fields=["due_at"], name="request_due", condition=Q(due_at__isnull=False)),
            # For the metrics, which count across tenants.
            models.Index(
                fields=["app", "kind", "requested_at"],
                name="request_open",
                condition=Q(status="pending"),
            ),
        ]

    def __str__(self) -> str:
        return self.approval_id

    def stored(self) -> StoredRequest:
        return payloads.read_model(StoredRequest, self.payload)


class Notice(models.Model):
    """A notification that has yet to be delivered. Without `due_at` it was given up."""

    notice_id = IdField(primary_key=True)
    run_id = IdField()
    app = models.TextField()
    channel = models.TextField()
    approval_id = models.TextField(null=True, blank=True)  # noqa: DJ001
    attempts = models.IntegerField(db_default=0)
    due_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [models.Index(fields=["app", "due_at"], name="notice_due")]

    def __str__(self) -> str:
        return self.notice_id
