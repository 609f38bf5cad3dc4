from django.db import migrations, models

import dashboard.runs.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ChangeHint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("payload", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                ("run_id", dashboard.runs.fields.IdField(primary_key=True, serialize=False)),
                ("approval_id", models.TextField(blank=True, null=True)),
                ("payload", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="EventBatch",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id",
                        "last_seq",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("run_id", dashboard.runs.fields.IdField()),
                ("last_seq", models.IntegerField()),
                ("chunks", models.BooleanField()),
                ("payload", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="IdempotencyKey",
            fields=[
                ("digest", dashboard.runs.fields.IdField(primary_key=True, serialize=False)),
                ("run_id", dashboard.runs.fields.IdField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="JournalBatch",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("run_id", dashboard.runs.fields.IdField()),
                ("number", models.IntegerField()),
                ("payload", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="RecordedCall",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id",
                        "seq",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("run_id", dashboard.runs.fields.IdField()),
                ("seq", models.IntegerField()),
                ("payload", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="RateReservation",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "token",
                        "key",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("token", dashboard.runs.fields.IdField()),
                ("key", dashboard.runs.fields.IdField()),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "indexes": [models.Index(fields=["key", "expires_at"], name="rate_by_key")],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("run_id", dashboard.runs.fields.IdField(primary_key=True, serialize=False)),
                ("app", models.TextField()),
                ("tenant", models.TextField()),
                ("task", models.TextField(blank=True)),
                ("task_version", models.TextField(blank=True)),
                ("principal", models.TextField()),
                ("parent_run_id", models.TextField(blank=True, null=True)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("pending", "pending"),
                            ("running", "running"),
                            ("awaiting_approval", "awaiting_approval"),
                            ("completed", "completed"),
                            ("blocked", "blocked"),
                            ("escalated", "escalated"),
                            ("failed", "failed"),
                            ("cancelled", "cancelled"),
                        ]
                    ),
                ),
                ("cause", models.TextField(blank=True, null=True)),
                ("cause_source", models.TextField(blank=True, db_default="")),
                ("hold", models.TextField(blank=True, null=True)),
                ("resumable", models.BooleanField(db_default=True)),
                ("journal_kept", models.BooleanField(db_default=False)),
                ("recorded", models.BooleanField(db_default=False)),
                ("input_tokens", models.BigIntegerField(db_default=0)),
                ("output_tokens", models.BigIntegerField(db_default=0)),
                ("cost_usd", models.FloatField(blank=True, null=True)),
                ("cost_known", models.BooleanField(db_default=True)),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                ("closed_at", models.DateTimeField(blank=True, null=True)),
                ("closed_by", models.TextField(blank=True, db_default="")),
                ("closing_note", models.TextField(blank=True, db_default="")),
                ("queued_at", models.FloatField(blank=True, null=True)),
                ("fence", models.IntegerField(db_default=0)),
                ("lease_until", models.FloatField(blank=True, null=True)),
                ("commits", models.IntegerField(db_default=0)),
                ("last_commit", models.TextField(blank=True, db_default="")),
                ("wakeups", models.IntegerField(db_default=0)),
                ("cancel_requested", models.BooleanField(db_default=False)),
                ("chunks_until", models.FloatField(blank=True, null=True)),
                ("profiles", models.TextField(db_default="[]")),
                ("progress", models.TextField(db_default="{}")),
                ("result", models.TextField(blank=True, db_default="")),
                ("origin", models.TextField()),
                ("input", models.TextField(db_default="null")),
            ],
            options={
                "indexes": [
                    models.Index(fields=["tenant", "created_at", "run_id"], name="run_by_time"),
                    models.Index(fields=["tenant", "status", "created_at"], name="run_by_status"),
                    models.Index(fields=["tenant", "task", "created_at"], name="run_by_task"),
                    models.Index(
                        fields=["tenant", "principal", "created_at"], name="run_by_principal"
                    ),
                    models.Index(fields=["tenant", "app", "created_at"], name="run_by_app"),
                    models.Index(
                        condition=models.Q(("cause__isnull", False)),
                        fields=["tenant", "cause", "created_at"],
                        name="run_by_cause",
                    ),
                    models.Index(
                        condition=models.Q(("cause__isnull", False)),
                        fields=["tenant", "cause_source", "created_at"],
                        name="run_by_cause_source",
                    ),
                    models.Index(
                        condition=models.Q(("closed_at__isnull", True), ("status", "escalated")),
                        fields=["tenant", "created_at"],
                        name="run_open_escalations",
                    ),
                    models.Index(
                        condition=models.Q(("parent_run_id__isnull", False)),
                        fields=["parent_run_id"],
                        name="run_with_parent_run_id",
                    ),
                    models.Index(
                        condition=models.Q(("hold__isnull", False)),
                        fields=["hold"],
                        name="run_with_hold",
                    ),
                    models.Index(
                        condition=models.Q(("queued_at__isnull", False)),
                        fields=["queued_at"],
                        name="run_with_queued_at",
                    ),
                    models.Index(
                        condition=models.Q(("chunks_until__isnull", False)),
                        fields=["chunks_until"],
                        name="run_with_chunks_until",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Sample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("run_id", dashboard.runs.fields.IdField(unique=True)),
                ("tenant", models.TextField()),
                ("task", models.TextField(blank=True)),
                ("at", models.DateTimeField()),
                ("shape", models.BigIntegerField()),
                ("payload", models.TextField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["tenant", "at", "task", "shape", "id"], name="sample_by_time"
                    )
                ],
            },
        ),
    ]
