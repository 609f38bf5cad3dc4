"""What a run's page says about its open requests."""

from django import template

from dashboard.approvals import services, wording

register = template.Library()
register.filter("sentence", wording.sentence)
register.filter("refusal", services.refusal)
