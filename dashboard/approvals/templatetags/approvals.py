"""What other pages say about a run's open requests."""

from django import template

from dashboard.approvals import questions, services, wording

register = template.Library()
register.filter("sentence", wording.sentence)
register.filter("refusal", services.refusal)
register.filter("answer_form", questions.answer_form)
