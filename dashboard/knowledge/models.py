from typing import Any

from django.db import models, transaction

from dashboard.knowledge.audience import audience_of
from dashboard.knowledge.indexing import index_entry
from dashboard.knowledge.passages import split_passages
from dashboard.runs.fields import IdField
from harnessweaver import Acl
from harnessweaver.support.jsonsafe import clean_text


class Document(models.Model):
    tenant = IdField()
    title = models.CharField(max_length=200)
    slug = models.SlugField(
        max_length=80, db_index=False, help_text="Answers cite its passages as [slug:1], [slug:2]…"
    )
    collection = models.SlugField(
        default="default", db_index=False, help_text="A context source searches one collection."
    )
    body = models.TextField("text")
    roles = models.JSONField(default=list, blank=True)
    principals = models.JSONField(default=list, blank=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "slug"],
                name="document_slug_per_tenant",
                violation_error_message="Another document has this slug. Choose a different one.",
            )
        ]

    def __str__(self) -> str:
        return self.title

    def save(self, *args: Any, **kwargs: Any) -> None:
        """The passages are rebuilt in the same commit, so a changed ACL holds at once."""
        self.body = clean_text(self.body).replace("\r\n", "\n")
        with transaction.atomic():
            super().save(*args, **kwargs)
            stored = Document.objects.get(pk=self.pk)
            self.passages.all().delete()
            Passage.objects.bulk_create(stored.split(), batch_size=500)

    def split(self) -> list["Passage"]:
        audience = audience_of(self.tenant, self.collection, self.roles, self.principals)
        return [
            Passage(
                document=self,
                number=number,
                heading=heading,
                text=text,
                terms=index_entry(self.title, heading, text, audience),
            )
            for number, (heading, text) in enumerate(split_passages(self.body), start=1)
        ]

    @property
    def acl(self) -> Acl:
        return Acl(tenants=(self.tenant,), roles=self.roles, principals=self.principals)


class Passage(models.Model):
    document = models.ForeignKey(Document, models.CASCADE, related_name="passages")
    number = models.PositiveIntegerField()
    # What the full-text index holds: the passage's stems, then its audience.
    terms = models.TextField()
    heading = models.TextField()
    text = models.TextField()

    def __str__(self) -> str:
        return f"{self.document.slug}:{self.number}"


class MemoryEntry(models.Model):
    """A value that a task remembers.

    It is looked up by `namespace` and `slot`, the fingerprints of its namespace and its key. The
    readable columns serve the admin and erasure.
    """

    namespace = IdField(editable=False)
    slot = IdField(editable=False)
    tenant = IdField()
    principal = IdField()
    task = IdField()
    end_user = models.TextField(blank=True, db_default="")
    key = models.TextField()
    # JSON as text, since jsonb reorders keys and rewrites numbers.
    value = models.TextField()
    expires_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "memory entries"
        constraints = [models.UniqueConstraint(fields=["namespace", "slot"], name="memory_slot")]
        indexes = [
            models.Index(fields=["tenant", "principal"], name="memory_by_principal"),
            models.Index(fields=["expires_at"], name="memory_by_expiry"),
        ]

    def __str__(self) -> str:
        return f"Memory entry {self.pk}"
