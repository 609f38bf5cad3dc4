import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("governance", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="SpendRefusal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("principal", models.TextField(null=True)),
                ("start", models.DateField()),
                ("calls", models.BigIntegerField(default=0)),
                ("at", models.DateTimeField()),
                ("model", models.TextField(blank=True)),
                ("usd", models.DecimalField(decimal_places=12, max_digits=24, null=True)),
                ("tokens", models.BigIntegerField()),
                (
                    "limit",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="governance.spendlimit",
                    ),
                ),
            ],
        ),
    ]
