from django.db import migrations, models

import dashboard.runs.fields


class Migration(migrations.Migration):
    dependencies = [("runs", "0008_shared_threads")]

    operations = [
        migrations.AlterField(
            model_name="run",
            name="thread_id",
            field=dashboard.runs.fields.IdField(blank=True, null=True),  # type: ignore[misc]
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("door", ""), _negated=True),
                fields=["tenant", "created_at"],
                name="run_with_door",
            ),
        ),
        migrations.AddIndex(
            model_name="totalshare",
            index=models.Index(fields=["tenant", "series", "at"], name="share_by_time"),
        ),
    ]
