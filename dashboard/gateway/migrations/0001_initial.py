import django.db.models.deletion
from django.db import migrations, models

import dashboard.runs.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0003_door"),
    ]

    operations = [
        migrations.CreateModel(
            name="Server",
            fields=[
                ("name", dashboard.runs.fields.IdField(primary_key=True, serialize=False)),
                ("seen_at", models.FloatField()),
            ],
        ),
        migrations.CreateModel(
            name="UndeliveredCall",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="runs.run",
                    ),
                ),
                ("digest", dashboard.runs.fields.IdField(db_index=True)),
                ("waiter", models.TextField(blank=True)),
                ("server", models.TextField(blank=True)),
                ("since", models.FloatField()),
                ("request", models.TextField(blank=True)),
            ],
        ),
    ]
