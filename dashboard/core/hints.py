"""The hints by which a commit tells other processes which runs it changed."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pydantic_core

CHANNEL = "harnessweaver_changes"
# SQLite keeps between one and two times this many. A reader that falls further behind resyncs.
KEPT_HINTS = 250
# PostgreSQL refuses a notification of 8,000 bytes.
_LONGEST = 7_900


class Change(NamedTuple):
    tenant: str
    run_id: str
    requests_changed: bool = False
    status_changed: bool = False
    # The run is ready for a worker.
    queued: bool = False

    @property
    def is_resync(self) -> bool:
        return self == RESYNC


# Anything may have changed: read it all again.
RESYNC = Change("", "", requests_changed=True, status_changed=True, queued=True)


def write_hints(changes: Sequence[Change]) -> Iterator[str]:
    if not changes:
        return
    hint = pydantic_core.to_json(changes, ensure_ascii=True).decode()
    if len(hint) <= _LONGEST:
        yield hint
    elif len(changes) == 1:
        yield from write_hints([RESYNC])
    else:
        yield from write_hints(changes[: len(changes) // 2])
        yield from write_hints(changes[len(changes) // 2 :])


def read_hint(hint: str) -> list[Change]:
    return [
        Change(tenant, run_id, *map(bool, flags)) for tenant, run_id, *flags in json.loads(hint)
    ]
