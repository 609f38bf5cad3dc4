"""What a draft profile would have done to recent runs. No row holds a run's content."""

from django.db import models
from django.utils import timezone

from dashboard.governance.models import Profile
from dashboard.runs.models import Run


class Trial(models.Model):
    """The latest "Try on recent runs" of a profile. The next one replaces it."""

    class State(models.TextChoices):
        RUNNING = "running"
        DONE = "done"
        STOPPED = "stopped"
        FAILED = "failed"

    profile = models.OneToOneField(Profile, models.CASCADE, related_name="trial")
    # The text that was tried, which the profile's own draft may have moved on from.
    draft = models.TextField()
    apps = models.JSONField()
    # A digest of the specs and published profiles that the draft was tried with.
    basis = models.TextField()
    state = models.TextField(choices=State, default=State.RUNNING)
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)
    # Goes up whenever a server takes the work on, so that an earlier holder's saves are refused.
    attempts = models.PositiveIntegerField(default=0)
    # On the database's clock. Once it has passed, any server may take the work on.
    held_until = models.DateTimeField()

    def __str__(self) -> str:
        return f"trial of {self.profile}"


class TriedRun(models.Model):
    """One run of a trial. It is deleted with its run."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="runs")
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    # Empty until the run has been replayed.
    verdict = models.TextField(blank=True)
    why = models.TextField(blank=True)
    # The line of the draft that decided it.
    line = models.PositiveIntegerField(null=True, blank=True)
    # Even without the draft, the run would no longer go as it did.
    drifted = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.run_id
