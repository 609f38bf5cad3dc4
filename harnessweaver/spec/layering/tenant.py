"""A tenant's profile, which applies last and can only tighten."""

from collections.abc import Iterator

from harnessweaver.contract.enums import GuardAction, PolicyEffect
from harnessweaver.contract.envelope import Budget
from harnessweaver.contract.errors import BoundViolation, LockViolation
from harnessweaver.spec.layering.bounds import PER_RUN, amount, show_amount
from harnessweaver.spec.layering.layers import Layer, LayerKind
from harnessweaver.spec.layering.merging import Mark, Tree
from harnessweaver.spec.model import shape
from harnessweaver.spec.model.sections import CEL_ENGINES, Sections
from harnessweaver.support.problems import KeyPath, Problem, refusal

_DISTINCT = ("approvals", "distinct_approvers")
_ALLOWED: list[KeyPath] = [
    ("guardrails",),
    ("policy", "rules"),
    ("tools", "totals"),
    *((*PER_RUN, name) for name in Budget.model_fields),
]
_RULE = (
    "a tenant's profile can only add guards, add deny and require_approval rules, add totals, "
    "set distinct_approvers, and lower budgets"
)


def tighten(tree: Tree, layer: Layer) -> None:
    own = Tree()
    own.apply(layer)
    if problems := list(_reused_ids(own, tree)):
        raise refusal(problems, LockViolation)
    # The tenant's sections are validated first, so that a misspelt key is reported as a typo rather
    # than as an attempt to loosen something.
    earlier, wanted = tree.sections(), own.sections()
    if problems := list(_loosenings(own, layer)):
        raise refusal(problems, LockViolation)
    if wanted.policy.rules and earlier.policy.use not in CEL_ENGINES:
        message = f"these rules are CEL, and the app's policy engine is {earlier.policy.use}"
        raise refusal([own.problem(("policy", "rules"), message)])
    tree.apply(layer, only=("guardrails", "policy", "tools"))
    _keep_default_effect(tree, earlier)
    if wanted.approvals.distinct_approvers:
        of_tasks = (("tasks", task, *_DISTINCT) for task in tree.get(("tasks",)) or ())
        for path in (_DISTINCT, *(path for path in of_tasks if tree.get(path) is not None)):
            tree.put(path, True, own.mark(_DISTINCT))
    for name in Budget.model_fields:
        if getattr(wanted.budgets.per_run, name) is not None:
            _lower(tree, name, own.get((*PER_RUN, name)), own.mark((*PER_RUN, name)))


def _loosenings(own: Tree, layer: Layer) -> Iterator[Problem]:
    for key in ("extends", "locks", "bounds", "require_level"):
        if getattr(layer.header, key):
            yield layer.document.problem((key,), _RULE)
    for path, mark in own.nulls.items():
        yield mark.problem(path, f"this can't be unset: {_RULE}")
    for path, value in own.leaves().items():
        is_allowed = any(shape.covers(pattern, path) for pattern in _ALLOWED)
        is_allowed |= path == _DISTINCT and value is True
        allows = len(path) == 4 and (path[0], path[3], value) in (
            ("policy", "effect", PolicyEffect.ALLOW),
            ("guardrails", "action", GuardAction.ALLOW),
        )
        if path not in own.nulls and (allows or not is_allowed):
            yield own.problem(path, _RULE)


def _reused_ids(own: Tree, tree: Tree) -> Iterator[Problem]:
    taken = {
        path[2:] if path[0] == "tasks" else path: path
        for path, _ in tree.walk()
        if shape.is_item_list(path[:-1])
    }
    for path in sorted(own.named_items & taken.keys()):
        where = tree.mark(taken[path]).origin
        yield own.problem(path, f"{where} already uses this id, and {_RULE}. Choose another")


def _keep_default_effect(tree: Tree, earlier: Sections) -> None:
    """Any match replaces the default effect, so asking for approval could undo a default deny.

    Each such rule gets a twin, which gives the default effect where no earlier rule matches.
    """
    policy = earlier.policy
    if policy.default_effect == PolicyEffect.ALLOW:
        return
    known = {rule.id for rule in policy.rules}
    permitting = [
        f"({rule.when}\n)"
        for rule in policy.rules
        if rule.hook == "tool.before" and rule.effect != PolicyEffect.DENY
    ]
    for rule in tree.sections().policy.rules:
        asks = rule.hook == "tool.before" and rule.effect == PolicyEffect.REQUIRE_APPROVAL
        if rule.id in known or not asks:
            continue
        twin_id = f"{rule.id}:default"
        while tree.get(("policy", "rules", twin_id)):
            twin_id += "+"
        twin = {
            "id": twin_id,
            "when": f"({rule.when}\n) && !({' || '.join(permitting) or 'false'})",
            "effect": policy.default_effect.value,
            "reason": f"No app rule matched, and policy.default_effect is {policy.default_effect}",
        }
        tree.put(("policy", "rules", twin_id), twin, tree.mark(("policy", "default_effect")))


def _lower(tree: Tree, name: str, limit: object, mark: Mark) -> None:
    """Lower a budget to the tenant's limit.

    An app's own lower limit stays and is no error, because the same profile serves all of the
    tenant's apps.
    """
    wide = (*PER_RUN, name)
    current = tree.get(wide)
    if current is None or amount(limit) < amount(current):
        tree.put(wide, limit, mark)
    elif amount(limit) > amount(current) and tree.mark(wide).layer.kind is LayerKind.BASELINE:
        message = f"{tree.mark(wide).origin} sets {show_amount(current)}, and {_RULE}"
        raise refusal([mark.problem(wide, message)], BoundViolation)
    for task in tree.get(("tasks",)) or ():
        path = ("tasks", task, "budget", name)
        if tree.get(path) is not None and amount(limit) < amount(tree.get(path)):
            tree.put(path, limit, mark)
