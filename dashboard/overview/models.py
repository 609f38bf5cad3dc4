from django.db import models


class Tally(models.Model):
    """Sums over the runs that began in one half-hour and are alike in these columns.

    The columns are named as a run's are. None names a person, and all can be counted again.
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
    answers = models.IntegerField()
    waited_seconds = models.FloatField()

    class Meta:
        indexes = [models.Index(fields=["tenant", "created_at"], name="tally_by_time")]

    def __str__(self) -> str:
        return f"{self.tenant} at {self.created_at}"
