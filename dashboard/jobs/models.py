from django.db import models


class Heartbeat(models.Model):
    """A process that advances runs says every few seconds that it is alive."""

    name = models.TextField(primary_key=True)
    apps = models.JSONField(default=list)
    running = models.IntegerField(default=0)
    capacity = models.IntegerField(default=0)
    started_at = models.DateTimeField()
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
