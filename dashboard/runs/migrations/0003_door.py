from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0002_thread_and_end_user"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="door",
            field=models.TextField(blank=True, db_default=""),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("door", "")),
                fields=["tenant", "created_at", "run_id"],
                name="run_without_door",
            ),
        ),
    ]
