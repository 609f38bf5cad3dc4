from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tenancy", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="grant",
            name="action",
            field=models.CharField(
                choices=[
                    ("run", "Run"),
                    ("view", "View"),
                    ("approve", "Approve"),
                    ("manage", "Manage"),
                    ("audit", "Audit"),
                ],
                max_length=10,
            ),
        ),
    ]
