from django.db import migrations

from dashboard.tenancy.old_identities import adopt_old_identities


class Migration(migrations.Migration):
    dependencies = [("tenancy", "0003_identity")]

    operations = [
        migrations.RunPython(
            lambda apps, editor: adopt_old_identities(editor.connection), migrations.RunPython.noop
        )
    ]
