import sys
from datetime import date
from typing import Any

import pytest

from harnessweaver.support.signatures import parameter_types, signature_error

SOURCE = """
from datetime import date
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import billing
    from billing import Receipt

def pay(due: date, receipt: Receipt, others: list[Receipt] | None, card: billing.Card) -> Receipt:
    ...
"""
LAZY_BY_DEFAULT = [""] if sys.version_info >= (3, 14) else []


@pytest.mark.parametrize("future", ["from __future__ import annotations", *LAZY_BY_DEFAULT])
def test_a_type_that_only_type_checkers_import_spoils_no_other(future):
    scope = {}
    exec(future + SOURCE, scope)
    assert signature_error(scope["pay"], 1, 2, 3, 4) is None
    assert parameter_types(scope["pay"]) == {
        "due": date,
        "receipt": Any,
        "others": Any,
        "card": Any,
    }
