"""Fills an empty installation with 90 days of one tenant's runs, for the benchmarks of pages.

One real run of each ending is copied in SQL, payloads and all, over 12 tasks and 200 principals.
1% of the runs wait for a person, and 13% have been answered. Django must be set up first.
"""

import asyncio
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django.db import connection
from django.db.models import Model
from django.utils import timezone

from dashboard.approvals.models import Request
from dashboard.governance.models import SpendLimit
from dashboard.overview.tallying import tally_all
from dashboard.runs.models import Run
from dashboard.runs.statistics import refresh_statistics
from dashboard.store.store import DjangoStore
from dashboard.tenancy.models import Tenant
from harnessweaver import Harness, Principal
from harnessweaver.engine import Runtime
from harnessweaver.spec import load_spec
from tests.support.people import TENANT, make_person, owner
from tests.support.shopfloor import SPEC, order

_SECONDS = 90 * 86_400
# Each name with its share in thousandths.
_TASKS = {
    "chat": 400, "triage": 200, "refund": 150, "summarise": 80, "stocktake": 50, "invoice": 40,
    "onboard": 30, "claim_small": 20, "claim_large": 10, "delegate": 10, "audit": 9, "rare": 1,
}  # fmt: skip
_ENDINGS = {
    "completed": 800, "approved": 110, "rejected": 20, "denied": 45, "failed": 20, "escalated": 5,
}  # fmt: skip
_MOMENT = {
    "postgresql": "to_timestamp({})",
    "sqlite": "strftime('%Y-%m-%d %H:%M:%S', {}, 'unixepoch')",
}


def load(runs: int) -> None:
    """Prints each reader's session key, as JSON."""
    readers = {
        "full": owner(),
        # Sees 3% of the runs by a pattern, and those that they started.
        "restricted": make_person(
            "person7", roles=["finance"], allow=["run", "view:claim_*", "approve:claim_*"]
        ),
    }
    SpendLimit.objects.create(tenant=Tenant.objects.get(slug=TENANT), max_tokens=10**9)
    originals = asyncio.run(_run_each_ending())
    with _indexes_built_afterwards(Run, Request), connection.cursor() as cursor:
        cursor.execute(f"CREATE TEMPORARY TABLE plan AS {_plan(runs, originals)}")
        cursor.execute(_copy_runs())
        cursor.execute(_copy_requests())
    if connection.vendor == "postgresql":
        # As autovacuum would have by now.
        connection.cursor().execute("VACUUM ANALYZE runs_run, approvals_request")
    refresh_statistics()
    asyncio.run(tally_all(timezone.now()))
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE overview_tally")
    print(json.dumps({name: each.client().session.session_key for name, each in readers.items()}))


async def _run_each_ending() -> dict[str, str]:
    shop = Harness(Runtime(load_spec(SPEC), store=DjangoStore()))
    starts = {
        "completed": ("refund", order()),
        "approved": ("refund", order(250)),
        "rejected": ("refund", order(250)),
        "waiting": ("refund", order(250)),
        "denied": ("refund", order(950)),
        "failed": ("chat", "an outage"),
        "escalated": ("chat", "my lawyer"),
    }
    results = {
        name: await shop.run(*start, principal=Principal(id="person1"), tenant=TENANT)
        for name, start in starts.items()
    }
    approver = Principal(id="olivia", roles=("finance",))
    for name, decision in (("approved", "approve"), ("rejected", "reject")):
        run_id, request = results[name].run_id, results[name].approvals[0]
        await shop.approve(run_id, request.approval_id, decision, approver=approver)
    return {name: result.run_id for name, result in results.items()}


@contextmanager
def _indexes_built_afterwards(*models: type[Model]) -> Iterator[None]:
    indexes = [(model, index) for model in models for index in model._meta.indexes]
    with connection.schema_editor() as editor:
        for model, index in indexes:
            editor.remove_index(model, index)
    yield
    with connection.schema_editor() as editor:
        for model, index in indexes:
            editor.add_index(model, index)


def _dice(prime: int) -> str:
    """From 0 to 999, the same in every load."""
    return f"((n + 5000) * (n + 5000) % {prime} % 1000)"


def _pick(prime: int, shares: Mapping[str, int]) -> str:
    cases, below = [], 0
    for name, share in shares.items():
        below += share
        cases.append(f"WHEN {_dice(prime)} < {below} THEN '{name}'")
    return f"CASE {' '.join(cases)} END"


def _plan(runs: int, originals: Mapping[str, str]) -> str:
    ending = _pick(999_983, {originals[name]: share for name, share in _ENDINGS.items()})
    return f"""
        WITH RECURSIVE numbers (n) AS (
            SELECT CAST(1 AS bigint) UNION ALL SELECT n + 1 FROM numbers WHERE n < {runs}
        )
        SELECT n, CAST(n * 2654435761 % 4294967296 * 10000000 + n AS text) AS digits,
            CASE WHEN n > {runs * 0.9} AND n % 10 = 0 THEN '{originals["waiting"]}'
                ELSE {ending} END AS original,
            {_pick(899_981, _TASKS)} AS job, 'person' || ({_dice(799_999)} % 200) AS person,
            {time.time() - _SECONDS} + n * {_SECONDS / runs} AS began, {_dice(699_967)} AS luck
        FROM numbers
    """


def _after(seconds: str) -> str:
    return _MOMENT[connection.vendor].format(f"began + {seconds}")


def _copy_runs() -> str:
    return _copy(
        Run,
        run_id="'run_' || digits",
        app="CASE job WHEN 'rare' THEN 'side' ELSE 'shop' END",
        principal="person",
        created_at=_after("0"),
        ended_at=f"CASE WHEN ended_at IS NOT NULL THEN {_after('5')} END",
        cause_source="replace(cause_source, '[cap]', '[cap' || (luck % 4) || ']')",
        chunks_until="NULL",
    )


def _copy_requests() -> str:
    return _copy(
        Request,
        approval_id="'apr_' || digits",
        run_id="'run_' || digits",
        requested_by="person",
        urgency="urgency + n",
        requested_at=_after("2"),
        resolved_at=f"CASE WHEN resolved_at IS NOT NULL THEN {_after('2 + luck * 3')} END",
        due_at="NULL",
        payload="replace(payload, approval_id, 'apr_' || digits)",
    )


def _copy(model: type[Model], **changed: str) -> str:
    table = model._meta.db_table
    columns = {str(field.column): str(field.column) for field in model._meta.fields}
    columns |= {"task": "job", **changed}
    return f"""
        INSERT INTO {table} ({", ".join(columns)}) SELECT {", ".join(columns.values())}
        FROM plan CROSS JOIN {table} WHERE run_id = original
    """
