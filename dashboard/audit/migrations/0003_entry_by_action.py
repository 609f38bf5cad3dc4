from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0002_fingerprint_key"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["tenant", "action"], name="audit_entry_by_action"),
        ),
    ]
