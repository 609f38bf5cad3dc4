from django.db import models


class Tally(models.Model):
    """Sums over the runs that began in one half-hour and are alike in these columns.

    The columns are named as a run's are. None names a person, and all can be counted again.
    Each run is counted twice: under its task, and under `EVERY_TASK` for those who may see all.
    """

    tenant = models.TextField()
    created_at = models.DateTimeField()
    task = models.TextField(blank=True)
    status = models.TextField()
    cause = models.TextField(null=True, blank=True)  # noqa: DJ001
    cause_source = models.TextField(blank=True)

    runs = models.IntegerField()
    usd = models.FloatField()
    unpriced = models.IntegerField()
    # Separated by commas. Null where nobody answered.
    waits_ms = models.TextField(null=True, blank=True)  # noqa: DJ001

    class Meta:
        indexes = [models.Index(fields=["tenant", "task", "created_at"], name="tally_by_task")]

    def __str__(self) -> str:
        return f"{self.tenant} at {self.created_at}"
