from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("knowledge", "0002_reindex_passages"),
    ]

    operations = [
        migrations.AddField(
            model_name="memoryentry",
            name="end_user",
            field=models.TextField(blank=True, db_default=""),
        ),
    ]
