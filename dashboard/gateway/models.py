"""What the gateway keeps beside its runs. Moments are seconds since 1970, on the store's clock."""

from django.db import models

from dashboard.runs.fields import IdField
from dashboard.runs.models import Run


class UndeliveredCall(models.Model):
    """A call whose result no client has been sent yet, so that an equal call may still join it."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")
    # Equal for equal calls of one principal, task, thread and end user.
    digest = IdField(db_index=True)
    # The connection that waits for the result, its server, and since when. Empty if none does.
    waiter = models.TextField(blank=True)
    server = models.TextField(blank=True)
    since = models.FloatField()
    # Stands for the id by which the waiting client may say that it has stopped waiting.
    request = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.run_id


class Server(models.Model):
    """A web process with waiting clients. If it falls silent, they count as gone."""

    name = IdField(primary_key=True)
    seen_at = models.FloatField()

    def __str__(self) -> str:
        return self.name


class OfferedTool(models.Model):
    """A tool that a client offered to a model while it had no manifest."""

    tenant = models.TextField()
    app = models.TextField()
    task = models.TextField()
    name = models.TextField()
    description = models.TextField(blank=True)
    # JSON text, which keeps the order of its properties on PostgreSQL too.
    input_schema = models.TextField()
    last_offered_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant", "app", "task", "name"], name="offered_once")
        ]

    def __str__(self) -> str:
        return self.name
