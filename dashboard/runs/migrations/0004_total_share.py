from django.db import migrations, models

import dashboard.runs.fields


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0003_door"),
    ]

    operations = [
        migrations.CreateModel(
            name="TotalShare",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "key",
                        "series",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("key", dashboard.runs.fields.IdField()),
                ("series", dashboard.runs.fields.IdField()),
                ("tenant", models.TextField()),
                ("fingerprint", dashboard.runs.fields.IdField(blank=True)),
                ("label", models.TextField(blank=True)),
                ("amount", models.TextField()),
                ("currency", models.TextField(blank=True)),
                ("state", models.TextField()),
                ("run_id", dashboard.runs.fields.IdField()),
                ("fence", models.BigIntegerField()),
                ("at", models.DateTimeField()),
                ("counts_until", models.DateTimeField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["tenant", "series", "fingerprint", "at"], name="share_by_total"
                    ),
                    models.Index(fields=["run_id"], name="share_by_run"),
                ],
            },
        ),
    ]
