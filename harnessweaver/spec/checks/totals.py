"""Mistakes in a running total that its model alone can't show."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from harnessweaver.contract.errors import ExpressionError
from harnessweaver.spec.model.totals import SharedTotal, Total
from harnessweaver.support.expressions import POLICY_VARIABLES, Expression
from harnessweaver.support.problems import nearest

if TYPE_CHECKING:
    from harnessweaver.spec.effective import EffectiveSpec


def total_mistakes(total: Total, earlier: Sequence[Total] = ()) -> Iterator[tuple[str, str]]:
    """Each with the key that it is about. `earlier` are those before it in a manifest."""
    if total.id is not None and any(each.id == total.id for each in earlier):
        yield "id", f"the id {total.id!r} is repeated in this list"
    for key, source in (("sum", total.sum), ("by", total.by)):
        if source is not None:
            try:
                Expression(source, POLICY_VARIABLES)
            except ExpressionError as error:
                yield key, error.message


def unknown_tools(spec: "EffectiveSpec", total: SharedTotal) -> Iterator[tuple[int, str, bool]]:
    """The position of each tool that has no manifest, what to say, and whether it is a typo."""
    if not spec.tools.require_manifest:
        return
    for index, name in enumerate(total.tools):
        if name not in spec.manifests:
            close = nearest(name, spec.manifests.keys() - {*total.tools}, cutoff=0.75)
            hint = f" Did you mean {close!r}?" if close else ""
            yield (
                index,
                f"{name!r} has no manifest, so nothing adds to this total.{hint}",
                bool(close),
            )
