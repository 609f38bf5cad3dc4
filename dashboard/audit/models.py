from django.db import models


class Chain(models.Model):
    """The head of a tenant's chain. Writers queue on this row."""

    tenant = models.TextField(primary_key=True)
    seq = models.BigIntegerField()
    hash = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"{self.tenant}:{self.seq}:{self.hash}"


class Entry(models.Model):
    """Every hashed column is text or a whole number, so any database gives back the same bytes.

    `actor`, `target` and `details` are null once erased. See `dashboard.audit.chain`.
    """

    tenant = models.TextField()
    seq = models.BigIntegerField()
    at = models.CharField(max_length=32)
    action = models.CharField(max_length=100)
    actor = models.TextField(null=True)  # noqa: DJ001
    target = models.TextField(null=True)  # noqa: DJ001
    details = models.TextField(null=True)  # noqa: DJ001
    seals = models.CharField(max_length=200)
    hash = models.CharField(max_length=64)

    class Meta:
        verbose_name_plural = "entries"
        constraints = [models.UniqueConstraint(fields=["tenant", "seq"], name="audit_entry_seq")]
        indexes = [models.Index(fields=["tenant", "action"], name="audit_entry_by_action")]

    def __str__(self) -> str:
        return f"{self.tenant}:{self.seq} {self.action}"


class FingerprintKey(models.Model):
    """One row. See `dashboard.audit.fingerprints`."""

    id = models.IntegerField(primary_key=True)
    secret = models.CharField(max_length=64)

    def __str__(self) -> str:
        return "The key for fingerprints"
