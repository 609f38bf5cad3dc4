from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from dashboard.knowledge.indexing import reindex


def reindex_passages(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    # This calls today's code on purpose: the entries must match the terms of today's queries.
    reindex(apps.get_model("knowledge", "Passage").objects.using(editor.connection.alias))


class Migration(migrations.Migration):
    dependencies = [("knowledge", "0001_initial")]

    operations = [migrations.RunPython(reindex_passages, migrations.RunPython.noop)]
