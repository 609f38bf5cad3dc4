from django.db import migrations


class Migration(migrations.Migration):
    """The tallies counted a child's cost twice. A server makes them again from the runs."""

    dependencies = [("overview", "0001_initial"), ("runs", "0007_use_of_children")]

    operations = [migrations.RunSQL("DELETE FROM overview_tally", migrations.RunSQL.noop)]
