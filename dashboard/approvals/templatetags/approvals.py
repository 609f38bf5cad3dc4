"""What other pages say about a run's open requests."""

from django import template

from dashboard.approvals import questions, services, wording
from dashboard.runs.models import Run
from dashboard.tenancy.access import Action, Actor, visible

register = template.Library()
register.filter("sentence", wording.sentence)
register.filter("refusal", services.refusal)
register.filter("answer_form", questions.answer_form)


@register.filter
def may_view_run(actor: Actor, run_id: str | None) -> bool:
    """False too for a run that has been deleted."""
    return bool(run_id) and visible(actor, Action.VIEW, Run.objects.filter(pk=run_id)).exists()
