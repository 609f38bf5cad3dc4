"""`v1/models`: the names that a client may ask for."""

from dashboard.gateway.callers import Caller
from dashboard.gateway.refusals import Refusal
from harnessweaver.contract.base import JsonObject
from harnessweaver.engine.controls.plan import Plan


def listing(caller: Caller) -> JsonObject:
    """One body has both vendors' fields, so either SDK reads it."""
    names = model_names(caller.plan)
    return {
        "object": "list",
        "data": [_entry(name) for name in names],
        "has_more": False,
        "first_id": names[0] if names else None,
        "last_id": names[-1] if names else None,
    }


def entry(caller: Caller, name: str) -> JsonObject:
    if name not in model_names(caller.plan):
        raise Refusal(404, "model_not_found", "No such model is listed under v1/models.")
    return _entry(name)


def model_names(plan: Plan) -> list[str]:
    models = plan.spec.models
    allowed = models.allowed_aliases or ()
    named = (plan.task.model, models.default, *models.aliases, *allowed)
    return [
        name
        for name in dict.fromkeys(named)
        if name and models.allows(name, models.aliases.get(name, name))
    ]


def _entry(name: str) -> JsonObject:
    # Anthropic's API gives the start of 1970 for a model whose date isn't known.
    openai = {"object": "model", "created": 0, "owned_by": "harnessweaver"}
    anthropic = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {"id": name, **openai, **anthropic}
