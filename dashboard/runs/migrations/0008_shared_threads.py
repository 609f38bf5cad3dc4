from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0007_use_of_children"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("mode", "labels")),
                fields=["tenant", "principal", "end_user", "app", "task", "created_at"],
                name="thread_shared",
            ),
        ),
    ]
