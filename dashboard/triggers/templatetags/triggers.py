"""What a run's page says of the trigger that started it."""

from django import template

from dashboard.triggers.models import Trigger
from harnessweaver import Envelope

register = template.Library()


@register.filter
def trigger_of(envelope: Envelope) -> Trigger | None:
    return Trigger.objects.filter(tenant__slug=envelope.tenant, public_id=envelope.trigger).first()
