import django.db.models.deletion
from django.db import migrations, models

import dashboard.runs.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("notice_id", dashboard.runs.fields.IdField(primary_key=True, serialize=False)),
                ("run_id", dashboard.runs.fields.IdField()),
                ("app", models.TextField()),
                ("channel", models.TextField()),
                ("approval_id", models.TextField(blank=True, null=True)),
                ("attempts", models.IntegerField(db_default=0)),
                ("due_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "indexes": [models.Index(fields=["app", "due_at"], name="notice_due")],
            },
        ),
        migrations.CreateModel(
            name="Request",
            fields=[
                ("approval_id", dashboard.runs.fields.IdField(primary_key=True, serialize=False)),
                ("position", models.IntegerField(db_default=0)),
                ("app", models.TextField()),
                ("tenant", models.TextField()),
                ("task", models.TextField(blank=True)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("pending", "pending"),
                            ("approved", "approved"),
                            ("edited", "edited"),
                            ("rejected", "rejected"),
                            ("resolved", "resolved"),
                            ("expired", "expired"),
                            ("withdrawn", "withdrawn"),
                        ]
                    ),
                ),
                ("kind", models.TextField()),
                ("tool", models.TextField(blank=True)),
                ("risk", models.TextField(blank=True)),
                ("approver_role", models.TextField(blank=True)),
                ("requested_by", models.TextField()),
                ("answered_by", models.TextField(blank=True)),
                ("wanted_roles", models.TextField(blank=True)),
                ("barred", models.TextField(blank=True)),
                ("urgency", models.BigIntegerField()),
                ("revision", models.IntegerField()),
                ("requested_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("due_at", models.DateTimeField(blank=True, null=True)),
                ("resolved_at", models.DateTimeField(blank=True, null=True)),
                ("payload", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="requests",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["tenant", "status", "urgency", "task", "wanted_roles", "barred"],
                        name="request_inbox",
                    ),
                    models.Index(fields=["tenant", "requested_at"], name="request_by_time"),
                    models.Index(
                        condition=models.Q(("resolved_at__isnull", False)),
                        fields=["tenant", "resolved_at"],
                        name="request_history",
                    ),
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["due_at"],
                        name="request_due",
                    ),
                ],
            },
        ),
    ]
