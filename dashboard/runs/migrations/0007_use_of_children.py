from typing import Any

from django.db import migrations, models
from django.db.models import F, OuterRef, Q, Subquery, Sum
from django.db.models.functions import Coalesce, Least


def fill_in_from_children(apps: Any, editor: object) -> None:
    """A parent was not charged for a child that it only submitted, hence the upper bound."""
    runs = apps.get_model("runs", "Run").objects
    parents = runs.filter(pk__in=runs.filter(parent_run_id__isnull=False).values("parent_run_id"))
    children = runs.filter(parent_run_id=OuterRef("pk")).values("parent_run_id")
    for column, zero in (("input_tokens", 0), ("output_tokens", 0), ("cost_usd", 0.0)):
        used = Subquery(children.annotate(used=Sum(column)).values("used"))
        parents.update(
            **{f"children_{column}": Least(Coalesce(used, zero), Coalesce(column, zero))}
        )


def set_stopped_samples_apart(apps: Any, editor: object) -> None:
    stopped = Q()
    for status in ("blocked", "escalated", "cancelled"):
        stopped |= Q(payload__contains=f'"status":"{status}"')
    apps.get_model("runs", "Sample").objects.filter(stopped).update(shape=F("shape").bitxor(1))


class Migration(migrations.Migration):
    dependencies = [("runs", "0006_crashes")]

    operations = [
        migrations.AddField("run", "children_cost_usd", models.FloatField(db_default=0)),
        migrations.AddField("run", "children_input_tokens", models.BigIntegerField(db_default=0)),
        migrations.AddField("run", "children_output_tokens", models.BigIntegerField(db_default=0)),
        migrations.RunPython(fill_in_from_children, migrations.RunPython.noop),
        migrations.RunPython(set_stopped_samples_apart, set_stopped_samples_apart),
    ]
