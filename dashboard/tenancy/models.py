"""Tenants, who belongs to them, and what they have been granted."""

from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from dashboard.tenancy.access import EVERY_TASK, VISITOR_PREFIX, Action

ERASED_PREFIX = "erased:"

_slug = RegexValidator(
    r"\A[A-Za-z0-9][A-Za-z0-9_.-]*\Z",
    "Use letters, digits, dots, hyphens and underscores, starting with a letter or a digit.",
)
_name = RegexValidator(
    r"\A\w[\w.@+:/-]*\Z",
    "Use letters, digits and . @ + : / - _ without spaces, starting with a letter or a digit.",
)
_not_reserved = RegexValidator(
    rf"\A({VISITOR_PREFIX}|{ERASED_PREFIX})",
    f"Ids that start with {VISITOR_PREFIX} or {ERASED_PREFIX} are reserved.",
    inverse_match=True,
)
# Each further star multiplies the time that a failing match can take.
_task_pattern = RegexValidator(
    r"\A[\w./-]*(\*[\w./-]*){0,3}\Z",
    "Write a task's name, or a pattern with up to three stars, such as refund_*.",
)


class Tenant(models.Model):
    slug = models.CharField(
        "id",
        max_length=64,
        unique=True,
        validators=[_slug],
        help_text="What policies, runs and commands call it. It can't be changed later.",
    )
    name = models.CharField(max_length=200)
    retention_days = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text="How long finished runs are kept before pruning. Empty keeps them for ever.",
    )
    max_running_runs = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text="How many runs may advance at once; the rest queue.",
    )

    class Meta:
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.name or self.slug


class Role(models.Model):
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="roles")
    name = models.CharField(
        max_length=100,
        validators=[_name],
        help_text="As policies and approval rules write it, such as finance.",
    )
    description = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "name"],
                name="tenancy_role_name",
                violation_error_message="This tenant already has a role of that name.",
            )
        ]

    def __str__(self) -> str:
        return self.name


class Principal(models.Model):
    """A person or a service account within one tenant. A person's account may span tenants."""

    class Kind(models.TextChoices):
        PERSON = "person"
        SERVICE = "service", "Service account"

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="principals")
    name = models.CharField(
        "id",
        max_length=150,
        validators=[_name, _not_reserved],
        help_text="What policies see as principal.id. It can't be changed later.",
    )
    display_name = models.CharField(max_length=200, blank=True)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.PERSON)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="principals",
        verbose_name="account",
    )
    roles = models.ManyToManyField(Role, blank=True, related_name="principals")
    attrs = models.JSONField(
        "attributes",
        default=dict,
        blank=True,
        help_text='A JSON object that policies read as principal.attrs, such as {"region": "EU"}.',
    )
    is_active = models.BooleanField(
        "enabled",
        default=True,
        help_text="A disabled principal can't sign in here or use a key, and their runs stop.",
    )
    invitation_digest = models.CharField(max_length=64, blank=True, db_index=True, editable=False)
    invitation_expires_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "name"],
                name="tenancy_principal_name",
                violation_error_message="This tenant already has a principal with that id.",
            ),
            models.UniqueConstraint(
                fields=["tenant", "user"],
                name="tenancy_principal_user",
                violation_error_message="That account already belongs to this tenant.",
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_erased(self) -> bool:
        return self.name.startswith(ERASED_PREFIX)

    @property
    def is_enabled(self) -> bool:
        """Neither the principal nor their account is switched off."""
        return self.is_active and (self.user is None or self.user.is_active)

    @property
    def label(self) -> str:
        """For choosing among principals, two of whom may share a display name."""
        return f"{self.display_name} ({self.name})" if self.display_name else self.name


class Identity(models.Model):
    """Who an account is at a single sign-on provider. A subject is unique within its issuer."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identities")
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        verbose_name_plural = "identities"
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="tenancy_identity_subject")
        ]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class Grant(models.Model):
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="grants")
    role = models.ForeignKey(Role, models.CASCADE, null=True, blank=True, related_name="grants")
    principal = models.ForeignKey(
        Principal, models.CASCADE, null=True, blank=True, related_name="grants"
    )
    action = models.CharField(
        max_length=10, choices=[(action.value, action.capitalize()) for action in Action]
    )
    tasks = models.CharField(
        max_length=200,
        default=EVERY_TASK,
        validators=[_task_pattern],
        help_text="A task's name, or a pattern such as refund_*. "
        "Manage on * makes an administrator.",
    )

    class Meta:
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(
                condition=Q(role__isnull=True, principal__isnull=False)
                | Q(role__isnull=False, principal__isnull=True),
                name="tenancy_grant_holder",
                violation_error_message="Choose either a role or a principal.",
            )
        ]

    def __str__(self) -> str:
        holder = f"role {self.role}" if self.role else self.principal
        return f"{holder} may {self.action} {self.tasks}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if holder := self.role or self.principal:
            self.tenant_id = holder.tenant_id
        super().save(*args, **kwargs)

    def clean(self) -> None:
        if self.action == Action.AUDIT and self.tasks != EVERY_TASK:
            message = "The audit trail covers the whole tenant, so audit is granted only on *."
            raise ValidationError({"tasks": message})


class ApiKey(models.Model):
    principal = models.ForeignKey(Principal, models.CASCADE, related_name="keys")
    label = models.CharField(max_length=100, blank=True, help_text="Where the key is used.")
    prefix = models.CharField(max_length=16, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField("created", default=timezone.now, editable=False)
    expires_at = models.DateTimeField("expires", null=True, blank=True)
    revoked_at = models.DateTimeField("revoked", null=True, blank=True, editable=False)
    last_used_at = models.DateTimeField("last used", null=True, blank=True, editable=False)

    class Meta:
        ordering = ["-id"]
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.prefix}…"

    def clean(self) -> None:
        if self.pk is None and self._has_expired:
            raise ValidationError("Choose an expiry in the future, or none.")
        if self.pk is None and self.principal_id and not self.principal.is_enabled:
            message = f"{self.principal} is disabled or erased, so a key of theirs would not work."
            raise ValidationError({"principal": message})

    @property
    def status(self) -> str:
        """A `disabled` key works again once its principal is enabled."""
        if self.revoked_at:
            return "revoked"
        if self._has_expired:
            return "expired"
        return "active" if self.principal.is_enabled else "disabled"

    @property
    def works(self) -> bool:
        return self.status == "active"

    @property
    def _has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class Pause(models.Model):
    """A pause that is in force. `key` is `tenant`, `task:NAME` or `tool:NAME`."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="pauses")
    key = models.CharField(max_length=255)
    reason = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["key"]
        constraints = [models.UniqueConstraint(fields=["tenant", "key"], name="tenancy_pause_key")]

    def __str__(self) -> str:
        return self.key
