"""The metric of what came of triggers' times and deliveries."""

from opentelemetry import metrics

from dashboard.triggers.models import Firing, Trigger

_firings = metrics.get_meter("harnessweaver").create_counter(
    "harnessweaver.trigger.firings", "{firing}", "Times of schedules and deliveries to webhooks."
)


def count_firing(app: str, kind: str, outcome: str, amount: int = 1) -> None:
    labels = {"harnessweaver.app": app, "harnessweaver.trigger.kind": str(kind)}
    _firings.add(amount, {**labels, "harnessweaver.trigger.outcome": str(outcome)})


def start_counter(app: str) -> None:
    """At zero, since Prometheus sees no increase in a series' first sample."""
    for kind in Trigger.Kind:
        count_firing(app, kind, Firing.Outcome.FAILED, 0)
