from django.db import migrations, models

import dashboard.runs.fields


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0004_total_share"),
    ]

    operations = [
        migrations.CreateModel(
            name="Thread",
            fields=[
                ("thread_id", dashboard.runs.fields.IdField(primary_key=True, serialize=False)),
                ("app", models.TextField()),
                ("tenant", models.TextField()),
                ("task", models.TextField(blank=True)),
                ("principal", models.TextField()),
                ("end_user", models.TextField(blank=True)),
                ("name", models.TextField()),
                (
                    "mode",
                    models.TextField(
                        choices=[
                            ("conversation", "conversation"),
                            ("labels_and_placeholders", "labels_and_placeholders"),
                            ("labels", "labels"),
                        ]
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("last_position", models.IntegerField(db_default=0)),
                ("seen", models.TextField(blank=True, db_default="")),
                ("placeholders", models.TextField(blank=True, db_default="")),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["tenant", "updated_at", "thread_id"], name="thread_by_time"
                    ),
                    models.Index(
                        fields=["tenant", "principal", "updated_at"], name="thread_by_principal"
                    ),
                    models.Index(
                        fields=["tenant", "end_user", "updated_at"], name="thread_by_end_user"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Turn",
            fields=[
                ("run_id", dashboard.runs.fields.IdField(primary_key=True, serialize=False)),
                ("thread_id", dashboard.runs.fields.IdField()),
                ("position", models.IntegerField()),
                ("has_ended", models.BooleanField()),
                ("messages", models.TextField(blank=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["thread_id", "has_ended", "position"], name="turn_in_order"
                    )
                ],
            },
        ),
    ]
