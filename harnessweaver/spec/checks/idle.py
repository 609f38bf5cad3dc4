"""Values that are allowed, and will have no effect."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from harnessweaver.contract.enums import PolicyEffect
from harnessweaver.contract.envelope import Budget
from harnessweaver.spec.checks.stages import stages_in
from harnessweaver.spec.layering.bounds import PER_RUN, show_amount
from harnessweaver.spec.model.sections import Sections
from harnessweaver.spec.model.totals import SharedTotal, Total
from harnessweaver.support.problems import KeyPath

if TYPE_CHECKING:
    from harnessweaver.spec.effective import EffectiveSpec

_Found = Iterator[tuple[KeyPath, str]]


def idle_values(spec: Sections) -> _Found:
    """Those that the sections themselves make idle."""
    denied = {(r.hook, r.when): r.id for r in spec.policy.rules if r.effect == PolicyEffect.DENY}
    for rule in spec.policy.rules:
        path: KeyPath = ("policy", "rules", rule.id or "")
        if rule.effect != PolicyEffect.REQUIRE_APPROVAL:
            for key in ("approver_role", "quorum", "stages"):
                if getattr(rule, key):
                    why = f"nobody is asked when the effect is {rule.effect}"
                    yield (*path, key), f"This has no effect, since {why}. Use require_approval."
        if rule.effect != PolicyEffect.DENY and (other := denied.get((rule.hook, rule.when))):
            yield path, f"This has no effect, since the rule {other} refuses the same calls."
    for total in spec.tools.totals:
        path = ("tools", "totals", total.id or "")
        if total.over == "block" and (total.approver_role or total.quorum or total.stages):
            why = "nobody is asked about a call that is blocked"
            yield (*path, "over"), f"Its approvers have no effect, since {why}."
        if lower := _lower_limit(total, [(each, each.tools) for each in spec.tools.totals]):
            why = f"the total {lower.id} already refuses calls above {lower.max:,}"
            yield (*path, "max"), f"This has no effect, since {why}."
    for path, stages in stages_in(spec):
        for index, stage in enumerate(stages):
            if stage.timeout and stage.escalate_after and stage.escalate_after >= stage.timeout:
                message = "This has no effect, since the stage times out first."
                yield (*path, "stages", index, "escalate_after"), message


def idle_under(app: "EffectiveSpec", profile: "EffectiveSpec", *, only_lowers: bool) -> _Found:
    """The values of a stored profile that one app makes idle. `app` is without that profile.

    A tenant's profile `only_lowers` budgets. Those of the others are defaults.
    """
    for name in Budget.model_fields:
        if (wanted := getattr(profile.budgets.per_run, name)) is None:
            continue
        limits = [getattr(app.run_budget(task), name) for task in (None, *app.tasks)]
        origin = app.origin(f"budgets.per_run.{name}")
        is_apps = origin is not None and origin.layer in ("app", "overlay")
        if only_lowers and None not in limits and max(limits) < wanted:
            why = f"its own limit of {show_amount(max(limits))} is lower, and stays"
        elif not only_lowers and is_apps and limits[0] not in (None, wanted):
            why = f"it sets its own limit of {show_amount(limits[0])}"
        else:
            continue
        yield (*PER_RUN, name), f"{show_amount(wanted)} has no effect on the app {app.name}: {why}."
    own: list[tuple[Total, Sequence[str]]] = [(total, total.tools) for total in app.tools.totals]
    own += [(total, [name]) for name, each in app.manifests.items() for total in each.spec.totals]
    for total in profile.tools.totals:
        if lower := _lower_limit(total, own):
            why = f"it already refuses calls above {lower.max:,}"
            message = f"{total.max:,} has no effect on the app {app.name}: {why}."
            yield ("tools", "totals", total.id or "", "max"), message


def _lower_limit(total: SharedTotal, others: Sequence[tuple[Total, Sequence[str]]]) -> Total | None:
    """Another total that adds up the same, and blocks before this one is reached."""
    for other, tools in others:
        is_alike = all(getattr(other, k) == getattr(total, k) for k in ("sum", "by", "per", "zone"))
        is_lower = other.max < total.max or (other.max == total.max and total.over != "block")
        if is_alike and {*tools} == {*total.tools} and other.over == "block" and is_lower:
            return other
    return None
