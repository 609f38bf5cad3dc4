"""Triggers, and what came of each time or delivery."""

import secrets
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone

from dashboard.core.jsontext import UNSTORABLE_TEXT, is_storable
from dashboard.core.served import runtime_for
from dashboard.runs.models import Run
from dashboard.runs.tasks import served_tasks
from dashboard.tenancy.models import Principal, Tenant
from dashboard.triggers import schemes
from dashboard.triggers.cron import MAX_CRON, Cron
from harnessweaver.errors import HarnessError
from harnessweaver.support.expressions import Expression

# Headers aren't signed, so an expression can't read them.
CEL_VARIABLES = ("body",)
MAX_SECRET = 500


def new_public_id() -> str:
    return f"trg_{secrets.token_hex(12)}"


class Trigger(models.Model):
    class Kind(models.TextChoices):
        SCHEDULE = "schedule"
        WEBHOOK = "webhook"

    class Scheme(models.TextChoices):
        STANDARD = "standard", "Standard Webhooks"
        GITHUB = "github", "GitHub"
        STRIPE = "stripe"

    public_id = models.CharField(max_length=40, unique=True, default=new_public_id, editable=False)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="triggers")
    name = models.CharField(max_length=100, blank=True)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.SCHEDULE)
    app = models.CharField(max_length=200, blank=True)
    task = models.CharField(max_length=200)
    principal = models.ForeignKey(Principal, models.CASCADE, related_name="triggers")
    paused = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    cron = models.CharField(max_length=MAX_CRON, blank=True)
    zone = models.CharField("time zone", max_length=100, blank=True, default="UTC")
    input = models.JSONField(null=True, blank=True)
    # The earliest of its times that hasn't been dealt with. None while it is paused.
    next_at = models.DateTimeField(null=True, editable=False, db_index=True)

    scheme = models.CharField(max_length=10, choices=Scheme, default=Scheme.STANDARD)
    # Checking a signature takes the secret itself, so unlike a key it can't be kept as a hash.
    secret = models.CharField(max_length=MAX_SECRET, blank=True)
    filter = models.TextField(blank=True)
    mapping = models.TextField(blank=True)
    per_minute = models.PositiveIntegerField(
        "runs a minute", default=300, validators=[MinValueValidator(1), MaxValueValidator(10_000)]
    )

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name or f"{self.get_kind_display()} for {self.task}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self.is_schedule:
            self.secret = self.secret or schemes.new_secret()
        elif self._differs_in("cron", "zone", "paused"):
            self.next_at = None if self.paused else self.schedule.next_after(self.now())
        super().save(*args, **kwargs)

    @property
    def is_schedule(self) -> bool:
        return self.kind == self.Kind.SCHEDULE

    @property
    def schedule(self) -> Cron:
        return Cron(self.cron, self.zone or "UTC")

    @property
    def path(self) -> str:
        return reverse("hook", args=[self.public_id])

    def now(self) -> datetime:
        runtime = runtime_for(self.app)
        return runtime.clock.now() if runtime else timezone.now()

    def clean(self) -> None:
        for name in ("name", "secret", "filter", "mapping"):
            if not is_storable(getattr(self, name)):
                raise ValidationError({name: UNSTORABLE_TEXT})
        # A trigger whose task has gone can still be paused or renamed.
        if self.task and self._differs_in("app", "task", "input"):
            self._check_task()
        if self.is_schedule:
            self.schedule.check(self.now())
        else:
            self._check_webhook()

    def _check_task(self) -> None:
        matches = served_tasks(self.task, self.app or None)
        if not matches:
            raise ValidationError({"task": "No served app has a task of that name."})
        if len(matches) > 1:
            apps = ", ".join(task.app for task in matches)
            raise ValidationError({"app": f"Several apps have this task. Name one of {apps}."})
        self.app = matches[0].app
        if self.is_schedule and (errors := matches[0].input_errors(self.input)):
            said = (": ".join([*map(str, each["path"]), each["message"]]) for each in errors)
            raise ValidationError({"input": f"It doesn't fit the task. {'; '.join(said)}"})

    def _check_webhook(self) -> None:
        is_standard = self.scheme == self.Scheme.STANDARD
        if is_standard and self.secret and not schemes.is_standard_secret(self.secret):
            raise ValidationError("A Standard Webhooks secret is whsec_ followed by base64.")
        for name in ("filter", "mapping"):
            try:
                if source := getattr(self, name):
                    Expression(source, CEL_VARIABLES)
            except HarnessError as error:
                raise ValidationError({name: error.message}) from None

    def _differs_in(self, *names: str) -> bool:
        stored = Trigger.objects.filter(pk=self.pk).values_list(*names).first()
        return stored != tuple(getattr(self, name) for name in names)


class Firing(models.Model):
    """One time of a schedule, or one delivery. It holds none of a delivery's content."""

    class Outcome(models.TextChoices):
        STARTED = "started"
        SKIPPED = "skipped"
        FILTERED = "filtered"
        FAILED = "failed"

    trigger = models.ForeignKey(Trigger, models.CASCADE, related_name="firings", db_index=False)
    # A digest of the time or of the delivery's id. It outlasts the run, which retention deletes.
    key = models.CharField(max_length=64)
    at = models.DateTimeField()
    outcome = models.CharField(max_length=10, choices=Outcome)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    reason = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trigger", "key"], name="firing_once")]
        indexes = [
            models.Index(fields=["trigger", "at"], name="firing_by_time"),
            models.Index(fields=["trigger", "outcome", "at"], name="firing_by_outcome"),
        ]

    def __str__(self) -> str:
        return self.key
