"""Stored profiles, spend limits, and the ledger that the limits are checked against."""

from datetime import date
from decimal import Decimal
from typing import Any

from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from dashboard.governance.fields import ExactDecimalField
from dashboard.tenancy.models import Principal, Tenant
from harnessweaver.contract.governance import StoredProfile

_profile_name = RegexValidator(
    r"\A[a-z][a-z0-9_-]*\Z",
    "Use lower-case letters, digits, hyphens and underscores, starting with a letter.",
)


class Profile(models.Model):
    """Only published versions govern anything; the draft is a scratch pad."""

    class Kind(models.TextChoices):
        BASELINE = "baseline"
        TENANT = "tenant", "Tenant profile"
        LIBRARY = "library", "Shared profile"

    kind = models.CharField(max_length=10, choices=Kind)
    name = models.CharField(max_length=100, validators=[_profile_name])
    tenant = models.OneToOneField(
        Tenant, models.CASCADE, null=True, blank=True, related_name="profile"
    )
    draft = models.TextField(blank=True)
    # Goes up with every save of the draft, so that two editors don't overwrite each other.
    revision = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["kind", "name"]
        constraints = [
            models.CheckConstraint(
                condition=Q(kind="tenant", tenant__isnull=False)
                | (~Q(kind="tenant") & Q(tenant__isnull=True)),
                name="governance_profile_tenant",
            ),
            models.UniqueConstraint(
                fields=["kind"],
                condition=Q(kind="baseline"),
                name="governance_one_baseline",
                violation_error_message="There is a baseline already.",
            ),
            models.UniqueConstraint(
                fields=["name"],
                condition=~Q(kind="tenant"),
                name="governance_profile_name",
                violation_error_message="There is a profile of that name already.",
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def title(self) -> str:
        return self.name if self.kind == self.Kind.LIBRARY else self.get_kind_display()

    def history(self) -> "list[ProfileVersion]":
        """Newest first."""
        return list(self.versions.all()) if self.pk else []

    def latest(self) -> "ProfileVersion | None":
        return self.versions.first() if self.pk else None


class ProfileVersion(models.Model):
    profile = models.ForeignKey(Profile, models.PROTECT, related_name="versions")
    version = models.CharField(max_length=64)
    text = models.TextField()
    note = models.CharField(max_length=200, blank=True)
    published_by = models.CharField(max_length=200)
    published_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["profile", "version"], name="governance_version")
        ]

    def __str__(self) -> str:
        return f"{self.profile.name}@{self.version}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise ValueError(f"{self} is published and never changes. Publish a new version.")
        super().save(*args, **kwargs)

    def stored(self) -> StoredProfile:
        return StoredProfile(self.profile.name, self.version, self.text)


class LoadCheck(models.Model):
    """Asks whichever process has an app whether it would still load under an unpublished text."""

    app = models.TextField()
    profile = models.ForeignKey(Profile, models.CASCADE, related_name="+")
    version = models.TextField()
    text = models.TextField()
    asked_at = models.DateTimeField(default=timezone.now)
    # Null until one has answered.
    problems = models.JSONField(null=True)

    def __str__(self) -> str:
        return f"{self.profile}@{self.version} on {self.app}"


class ServedApp(models.Model):
    """The tools and tasks of an app, as the process that last loaded it found them."""

    name = models.TextField(primary_key=True)
    # An AppOutline as JSON. It is text because PostgreSQL's JSON would reorder a tool's arguments.
    outline = models.TextField()

    def __str__(self) -> str:
        return self.name


class Period(models.TextChoices):
    """Days and months are UTC's."""

    DAY = "day", "Daily"
    MONTH = "month", "Monthly"

    def start(self, day: date) -> date:
        return day if self is Period.DAY else day.replace(day=1)


class SpendLimit(models.Model):
    class Scope(models.TextChoices):
        TENANT = "tenant", "The whole tenant"
        EACH = "each", "Each principal"
        ONE = "one", "One principal"

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="spend_limits")
    scope = models.CharField("applies to", max_length=10, choices=Scope, default=Scope.TENANT)
    principal = models.ForeignKey(
        Principal,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="spend_limits",
        help_text="Only for a limit on one principal.",
    )
    period = models.CharField(max_length=10, choices=Period, default=Period.MONTH)
    # Fifteen digits survive SQLite's floats unchanged.
    max_usd = models.DecimalField(
        "dollars",
        max_digits=15,
        decimal_places=6,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
    )
    max_tokens = models.PositiveBigIntegerField("tokens", null=True, blank=True)
    is_locked = models.BooleanField(
        "locked", default=False, help_text="Only a superuser can change or delete a locked limit."
    )

    class Meta:
        ordering = ["-scope", "period", "id"]
        constraints = [
            models.CheckConstraint(
                condition=Q(max_usd__isnull=False) | Q(max_tokens__isnull=False),
                name="governance_limit_amount",
                violation_error_message="Give a limit in dollars, in tokens, or both.",
            ),
            models.CheckConstraint(
                condition=Q(scope="one", principal__isnull=False)
                | (~Q(scope="one") & Q(principal__isnull=True)),
                name="governance_limit_principal",
                violation_error_message="Choose a principal if, and only if, the limit applies "
                "to one principal.",
            ),
        ]

    def __str__(self) -> str:
        subject = self.principal or self.get_scope_display().lower()
        return f"{self.get_period_display().lower()} limit for {subject}"


class Charge(models.Model):
    """One model call in the ledger: its worst case while held, its real cost once settled."""

    hold_id = models.TextField(primary_key=True)
    tenant = models.TextField()
    principal = models.TextField()
    run_id = models.TextField()
    day = models.DateField()
    usd = ExactDecimalField()
    tokens = models.BigIntegerField()
    # Null once settled. A hold that is past this moment has lapsed and no longer counts.
    held_until = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["tenant", "held_until"],
                condition=Q(held_until__isnull=False),
                name="governance_open_holds",
            )
        ]

    def __str__(self) -> str:
        return self.hold_id


class SpendRefusal(models.Model):
    """How many calls a limit refused in one period, and the worst case of the latest."""

    limit = models.ForeignKey(SpendLimit, models.CASCADE, related_name="+")
    # Null under a limit on the whole tenant.
    principal = models.TextField(null=True)  # noqa: DJ001
    start = models.DateField()
    calls = models.BigIntegerField(default=0)
    at = models.DateTimeField()
    model = models.TextField(blank=True)
    # Null if the model has no known price.
    usd = models.DecimalField(max_digits=24, decimal_places=12, null=True)
    tokens = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.calls} refused by the {self.limit}"


class SpendTotal(models.Model):
    """The sum of a period's settled charges, for a principal or (null) for the whole tenant."""

    tenant = models.TextField()
    principal = models.TextField(null=True)  # noqa: DJ001
    period = models.CharField(max_length=10, choices=Period)
    start = models.DateField()
    usd = ExactDecimalField(default=Decimal(0))
    tokens = models.BigIntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["tenant", "start", "principal"], name="governance_totals")]

    def __str__(self) -> str:
        return f"{self.principal or self.tenant}, {self.period} of {self.start}"
