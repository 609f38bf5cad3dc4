"""Runs and what they leave behind. `dashboard.store` writes all but an escalation's closing.

Rows name their tenant and principal by plain strings, because the store takes any. Moments on the
store's own clock, which leases run on, are seconds since 1970.
"""

from django.db import models
from django.db.models import F, Q

from dashboard.runs.fields import IdField
from dashboard.store import payloads
from harnessweaver.contract.durable import StoredRun, may_go_on_later
from harnessweaver.contract.enums import RunStatus
from harnessweaver.contract.threads import ThreadMode

# The columns that a list has no use for: `Run.objects.defer(*RUN_PAYLOADS)`.
RUN_PAYLOADS = ("progress", "result", "origin", "input")

# What a run used itself. Any sum over runs adds these up.
OWN_COST = F("cost_usd") - F("children_cost_usd")
OWN_TOKENS = (
    F("input_tokens")
    + F("output_tokens")
    - F("children_input_tokens")
    - F("children_output_tokens")
)


class Run(models.Model):
    run_id = IdField(primary_key=True)
    app = models.TextField()
    tenant = models.TextField()
    task = models.TextField(blank=True)
    task_version = models.TextField(blank=True)
    principal = models.TextField()
    # The caller's own names. Both are empty for a run that has none.
    end_user = models.TextField(blank=True, db_default="")
    thread = models.TextField(blank=True, db_default="")
    # Stands for the thread's name together with all that the thread is private to.
    # It sorts as a thread's own id does, or PostgreSQL could not use its index to join the two.
    thread_id = IdField(null=True, blank=True)  # type: ignore[misc]
    parent_run_id = models.TextField(null=True, blank=True)  # noqa: DJ001
    # The gateway's door that the call came through. Empty for any other run.
    door = models.TextField(blank=True, db_default="")
    status = models.TextField(choices=[(status.value, status.value) for status in RunStatus])
    # The code of what stopped the run, and the control that did it.
    cause = models.TextField(null=True, blank=True)  # noqa: DJ001
    cause_source = models.TextField(blank=True, db_default="")
    hold = models.TextField(null=True, blank=True)  # noqa: DJ001
    resumable = models.BooleanField(db_default=True)
    journal_kept = models.BooleanField(db_default=False)
    recorded = models.BooleanField(db_default=False)
    input_tokens = models.BigIntegerField(db_default=0)
    output_tokens = models.BigIntegerField(db_default=0)
    cost_usd = models.FloatField(null=True, blank=True)
    cost_known = models.BooleanField(db_default=True)
    # The part of those figures that children used. They are rows too, so a sum leaves this out.
    children_input_tokens = models.BigIntegerField(db_default=0)
    children_output_tokens = models.BigIntegerField(db_default=0)
    children_cost_usd = models.FloatField(db_default=0)
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True)

    # A person closes an escalated run with a note.
    closed_at = models.DateTimeField(null=True, blank=True)
    closed_by = models.TextField(blank=True, db_default="")
    closing_note = models.TextField(blank=True, db_default="")

    # Set while the run is pending or running and has no hold.
    queued_at = models.FloatField(null=True, blank=True)
    # Every commit changes these. They are in no index, so that a commit has no index to update.
    fence = models.IntegerField(db_default=0)
    lease_until = models.FloatField(null=True, blank=True)
    # How many holders have let their lease lapse since the run last waited or ended.
    crashes = models.IntegerField(db_default=0)
    commits = models.IntegerField(db_default=0)
    last_commit = models.TextField(blank=True, db_default="")
    wakeups = models.IntegerField(db_default=0)
    cancel_requested = models.BooleanField(db_default=False)
    chunks_until = models.FloatField(null=True, blank=True)

    profiles = models.TextField(db_default="[]")
    progress = models.TextField(db_default="{}")
    result = models.TextField(blank=True, db_default="")
    # The format's version, the envelope and the digests.
    origin = models.TextField()
    input = models.TextField(db_default="null")
    # Only on the rows of a list, which annotates it.
    input_start: str

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "created_at", "run_id"], name="run_by_time"),
            models.Index(
                fields=["tenant", "created_at", "run_id"],
                name="run_without_door",
                condition=Q(door=""),
            ),
            models.Index(
                fields=["tenant", "created_at"], name="run_with_door", condition=~Q(door="")
            ),
            models.Index(fields=["tenant", "status", "created_at"], name="run_by_status"),
            models.Index(fields=["tenant", "task", "created_at"], name="run_by_task"),
            models.Index(fields=["tenant", "principal", "created_at"], name="run_by_principal"),
            models.Index(fields=["tenant", "app", "created_at"], name="run_by_app"),
            models.Index(
                fields=["tenant", "end_user", "created_at"],
                name="run_by_end_user",
                condition=~Q(end_user=""),
            ),
            models.Index(
                fields=["thread_id", "created_at"],
                name="run_by_thread",
                condition=Q(thread_id__isnull=False),
            ),
            *(
                models.Index(
                    fields=["tenant", column, "created_at"],
                    name=f"run_by_{column}",
                    condition=Q(cause__isnull=False),
                )
                for column in ("cause", "cause_source")
            ),
            models.Index(
                fields=["tenant", "created_at"],
                name="run_open_escalations",
                condition=Q(status="escalated", closed_at__isnull=True),
            ),
            *(
                models.Index(
                    fields=[column],
                    name=f"run_with_{column}",
                    condition=Q(**{f"{column}__isnull": False}),
                )
                for column in ("parent_run_id", "hold", "queued_at", "chunks_until")
            ),
        ]

    def __str__(self) -> str:
        return self.run_id

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def can_retry(self) -> bool:
        may_go_on = may_go_on_later(self.status, self.cause_source)
        return may_go_on and self.resumable and self.journal_kept

    def stored(self) -> StoredRun:
        return payloads.read_run(*(getattr(self, column) for column in payloads.RUN_COLUMNS))


class Thread(models.Model):
    """What a thread's turns share. They are the runs that have its `thread_id`."""

    thread_id = IdField(primary_key=True)
    app = models.TextField()
    tenant = models.TextField()
    task = models.TextField(blank=True)
    principal = models.TextField()
    end_user = models.TextField(blank=True)
    name = models.TextField()
    mode = models.TextField(choices=[(mode.value, mode.value) for mode in ThreadMode])
    created_at = models.DateTimeField()
    # When its latest turn was asked for.
    updated_at = models.DateTimeField()
    last_position = models.IntegerField(db_default=0)
    seen = models.TextField(blank=True, db_default="")
    placeholders = models.TextField(blank=True, db_default="")

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "updated_at", "thread_id"], name="thread_by_time"),
            models.Index(fields=["tenant", "principal", "updated_at"], name="thread_by_principal"),
            models.Index(fields=["tenant", "end_user", "updated_at"], name="thread_by_end_user"),
            models.Index(
                fields=["tenant", "principal", "end_user", "app", "task", "created_at"],
                name="thread_shared",
                condition=Q(mode="labels"),
            ),
        ]

    def __str__(self) -> str:
        return self.thread_id


class Turn(models.Model):
    """A run's place in a conversation, and once it has ended, its part of the history."""

    run_id = IdField(primary_key=True)
    thread_id = IdField()
    position = models.IntegerField()
    has_ended = models.BooleanField()
    messages = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["thread_id", "has_ended", "position"], name="turn_in_order")
        ]

    def __str__(self) -> str:
        return self.run_id


class EventBatch(models.Model):
    """One commit's events. Streamed chunks get a row of their own, to be deleted sooner."""

    pk = models.CompositePrimaryKey("run_id", "last_seq")
    run_id = IdField()
    last_seq = models.IntegerField()
    chunks = models.BooleanField()
    payload = models.TextField()

    def __str__(self) -> str:
        return f"{self.run_id} up to {self.last_seq}"


class JournalBatch(models.Model):
    """One commit's journal entries."""

    pk = models.CompositePrimaryKey("run_id", "number")
    run_id = IdField()
    number = models.IntegerField()
    payload = models.TextField()

    def __str__(self) -> str:
        return f"{self.run_id} commit {self.number}"


class IdempotencyKey(models.Model):
    """`digest` stands for the tenant, the task and the key, however long they are."""

    digest = IdField(primary_key=True)
    run_id = IdField(db_index=True)

    def __str__(self) -> str:
        return self.digest


class RateReservation(models.Model):
    pk = models.CompositePrimaryKey("token", "key")
    token = IdField()
    key = IdField()
    expires_at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["key", "expires_at"], name="rate_by_key")]

    def __str__(self) -> str:
        return self.token


class TotalShare(models.Model):
    """What one call adds to one running total. It outlives its run for as long as it counts."""

    pk = models.CompositePrimaryKey("key", "series")
    key = IdField()
    series = IdField()
    tenant = models.TextField()
    # Of the call's `by` value. The label is that value, masked if it is personal data.
    fingerprint = IdField(blank=True)
    label = models.TextField(blank=True)
    # An exact decimal of any size, which SQLite has no type for.
    amount = models.TextField()
    currency = models.TextField(blank=True)
    state = models.TextField()
    run_id = IdField()
    # Of the lease under which it was reserved.
    fence = models.BigIntegerField()
    at = models.DateTimeField()
    counts_until = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "series", "fingerprint", "at"], name="share_by_total"),
            models.Index(fields=["tenant", "series", "at"], name="share_by_time"),
            models.Index(fields=["run_id"], name="share_by_run"),
        ]

    def __str__(self) -> str:
        return self.key


class Sample(models.Model):
    """An online eval's grades for one run."""

    run_id = IdField(unique=True)
    tenant = models.TextField()
    task = models.TextField(blank=True)
    at = models.DateTimeField()
    # Equal for samples that passed the same graders and set off the same shadow guards, so that
    # they can be counted without being read.
    shape = models.BigIntegerField()
    payload = models.TextField()

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "at", "task", "shape", "id"], name="sample_by_time")
        ]

    def __str__(self) -> str:
        return self.run_id


class Checkpoint(models.Model):
    """Serves the StateStore port. The engine itself resumes from the journal."""

    run_id = IdField(primary_key=True)
    approval_id = models.TextField(null=True, blank=True)  # noqa: DJ001
    payload = models.TextField()

    def __str__(self) -> str:
        return self.run_id


class RecordedCall(models.Model):
    """Serves the StateStore port, like Checkpoint."""

    pk = models.CompositePrimaryKey("run_id", "seq")
    run_id = IdField()
    seq = models.IntegerField()
    payload = models.TextField()

    def __str__(self) -> str:
        return f"{self.run_id} call {self.seq}"


class ChangeHint(models.Model):
    """The latest changes, which is how processes that share a SQLite file hear of each other's."""

    payload = models.TextField()

    def __str__(self) -> str:
        return self.payload
