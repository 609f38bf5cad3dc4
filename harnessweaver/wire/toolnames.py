"""The APIs take only letters, digits, `_` and `-` in a tool's name, and 64 of them at most."""

import re

from harnessweaver.support.jsonsafe import digest_of

_FORBIDDEN = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST = 64


def wire_name(name: str) -> str:
    if 0 < len(name) <= _LONGEST and not _FORBIDDEN.search(name):
        return name
    # The digest keeps `billing.refund` apart from `billing_refund`.
    return f"{_FORBIDDEN.sub('_', name)[: _LONGEST - 7]}_{digest_of(name)[:6]}"
