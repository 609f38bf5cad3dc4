"""Fills an empty installation with 90 days of one tenant's runs, for the benchmarks of pages.

One real run of each ending is copied in SQL, payloads and all, over 12 tasks and 200 principals.
30% of the runs are turns of conversations, ten to a thread, and 20% are the gateway's calls, in
each principal's shared thread. Of the other half, 1% wait for a person, 13% have been answered, a
fifth came from 20 triggers, and each that paid has a share in two running totals. Timelines are
copied only for the days that the pages show. Django must be set up first.
"""

import asyncio
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from django.db import connection
from django.db.models import Model
from django.utils import timezone

from dashboard.approvals.models import Request
from dashboard.governance.models import SpendLimit
from dashboard.overview.tallying import tally_all
from dashboard.runs.models import EventBatch, Run, Thread, TotalShare, Turn
from dashboard.runs.statistics import refresh_statistics
from dashboard.store.rows import DOOR_ATTRIBUTE
from dashboard.store.store import DjangoStore
from dashboard.tenancy.models import Principal as Member
from dashboard.triggers.models import Firing, Trigger
from harnessweaver import Harness, Principal
from harnessweaver.engine import Runtime
from harnessweaver.spec import load_spec
from tests.support.people import TENANT, make_person, owner
from tests.support.shopfloor import order

_SECONDS = 90 * 86_400
_TRIGGERS = 20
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


def prepare(runs: int, spec: Path) -> None:
    """Fills the database if it has no runs. Prints each reader's session key and what to open."""
    readers = {
        "full": owner(),
        # Sees 3% of the plain runs by a pattern, and all that they started.
        "restricted": make_person(
            "person7", roles=["finance"], allow=["run", "view:claim_*", "approve:claim_*"]
        ),
    }
    if not Run.objects.exists():
        _load(runs, spec, readers["full"].row)
    own = Run.objects.filter(tenant=TENANT, principal="person7").order_by("-created_at")
    found = {
        "sessions": {name: each.client().session.session_key for name, each in readers.items()},
        "run": own.filter(task="refund", status="completed")[0].pk,
        "conversation": own.filter(task="chat", thread_id__isnull=False)[0].thread_id,
        "shared_thread": own.filter(task="support")[0].thread_id,
        "trigger": Trigger.objects.all()[0].pk,
    }
    print(json.dumps(found))


def _load(runs: int, spec: Path, principal: Member) -> None:
    tenant = principal.tenant
    SpendLimit.objects.create(tenant=tenant, max_tokens=10**9)
    for _ in range(_TRIGGERS):
        Trigger.objects.create(
            tenant=tenant, kind="webhook", app="shop", task="chat", principal=principal
        )
    originals = asyncio.run(_run_each_ending(spec))
    copied = (Run, Request, Thread, Turn, TotalShare, Firing)
    with _indexes_built_afterwards(*copied), connection.cursor() as cursor:
        cursor.execute(f"CREATE TEMPORARY TABLE plan AS {_plan(runs, originals)}")
        cursor.execute(_copy_threads())
        cursor.execute(_copy_runs())
        cursor.execute(_copy_requests())
        cursor.execute(_copy(Turn, thread_id="own_thread", position="n % 10"))
        cursor.execute(_copy(EventBatch, f"n > {runs * 0.9} OR abs(n - {runs / 2}) < {runs / 50}"))
        cursor.execute(_copy_shares())
        cursor.execute(_add_firings())
    if connection.vendor == "postgresql":
        # As autovacuum would have by now.
        connection.cursor().execute("VACUUM ANALYZE")
    refresh_statistics()
    asyncio.run(tally_all(timezone.now()))
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE overview_tally")


async def _run_each_ending(spec: Path) -> dict[str, str]:
    shop = Harness(Runtime(load_spec(spec, env="history"), store=DjangoStore()))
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
    results["turn"] = await shop.run(
        "chat", "Hello", principal="person1", tenant=TENANT, thread="a"
    )
    results["call"] = await shop.run(
        "support",
        {"tool": "look_up", "arguments": {"order_id": "A1042"}},
        principal="person1",
        tenant=TENANT,
        attributes={DOOR_ATTRIBUTE: "mcp"},
        thread="shared/a",
    )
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


def _dice(prime: int, of: str = "n") -> str:
    """From 0 to 999, the same in every load."""
    return f"(({of} + 5000) * ({of} + 5000) % {prime} % 1000)"


def _pick(prime: int, shares: Mapping[str, int]) -> str:
    cases, below = [], 0
    for name, share in shares.items():
        below += share
        cases.append(f"WHEN {_dice(prime)} < {below} THEN '{name}'")
    return f"CASE {' '.join(cases)} END"


def _plan(runs: int, originals: Mapping[str, str]) -> str:
    """Ten runs in a row are of one kind, so that they can be a conversation."""
    ending = _pick(999_983, {originals[name]: share for name, share in _ENDINGS.items()})
    return f"""
        WITH RECURSIVE numbers (n) AS (
            SELECT CAST(1 AS bigint) UNION ALL SELECT n + 1 FROM numbers WHERE n < {runs}
        ), kinds AS (
            SELECT n, n / 10 % 10 < 3 AS is_turn, n / 10 % 10 > 7 AS is_call,
                'person' || ({_dice(799_999, "n / 10")} % 200) AS talker,
                'person' || ({_dice(799_999)} % 200) AS starter
            FROM numbers
        )
        SELECT n, CAST(n * 2654435761 % 4294967296 * 10000000 + n AS text) AS digits,
            CASE WHEN is_turn THEN '{originals["turn"]}' WHEN is_call THEN '{originals["call"]}'
                WHEN n > {runs * 0.9} AND n % 10 = 0 THEN '{originals["waiting"]}'
                ELSE {ending} END AS original,
            CASE WHEN is_turn THEN 'chat' WHEN is_call THEN 'support'
                ELSE {_pick(899_981, _TASKS)} END AS job,
            CASE WHEN is_turn THEN talker ELSE starter END AS person,
            CASE WHEN is_turn THEN 'thr_' || (n / 10) WHEN is_call THEN 'thr_' || starter
                END AS own_thread,
            {time.time() - _SECONDS} + n * {_SECONDS / runs} AS began, {_dice(699_967)} AS luck
        FROM kinds
    """


def _after(seconds: str) -> str:
    return _MOMENT[connection.vendor].format(f"began + {seconds}")


def _copy_runs() -> str:
    return _copy(
        Run,
        thread_id="own_thread",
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
        requested_by="person",
        urgency="urgency + n",
        requested_at=_after("2"),
        resolved_at=f"CASE WHEN resolved_at IS NOT NULL THEN {_after('2 + luck * 3')} END",
        due_at="NULL",
        payload="replace(payload, approval_id, 'apr_' || digits)",
    )


def _copy_threads() -> str:
    moment = _MOMENT[connection.vendor].format
    return f"""
        INSERT INTO runs_thread (
            thread_id, app, tenant, task, principal, end_user, name, mode, created_at, updated_at
        )
        SELECT own_thread, 'shop', '{TENANT}', job, person, '',
            CASE job WHEN 'chat' THEN own_thread ELSE 'shared/a' END,
            CASE job WHEN 'chat' THEN 'conversation' ELSE 'labels' END,
            {moment("min(began)")}, {moment("max(began)")}
        FROM plan WHERE own_thread IS NOT NULL GROUP BY own_thread, job, person
    """


def _copy_shares() -> str:
    """One total is by 1,000 vendors for a day, and the other by invoice for all 90 days."""
    value = "CASE WHEN label = 'vendor' THEN 'vendor ' || luck ELSE 'invoice ' || digits END"
    return _copy(
        TotalShare,
        f"label <> 'vendor' OR began > {time.time() - 86_400}",
        key="digits",
        fingerprint=value,
        label=value,
        at=_after("3"),
    )


def _add_firings() -> str:
    return f"""
        INSERT INTO triggers_firing (trigger_id, key, at, outcome, run_id, reason)
        SELECT id, digits, {_after("0")}, 'started', 'run_' || digits, ''
        FROM plan JOIN triggers_trigger ON id % {_TRIGGERS} = luck % {_TRIGGERS}
        WHERE own_thread IS NULL AND luck < 200
    """


def _copy(model: type[Model], only: str = "TRUE", **changed: str) -> str:
    """For each planned run, the rows that its original has in this table."""
    table = model._meta.db_table
    columns = [field.column for field in model._meta.fields if field.column]
    changed = {"run_id": "'run_' || digits", "task": "job", **changed}
    values = [changed.get(column, column) for column in columns]
    return f"""
        INSERT INTO {table} ({", ".join(columns)}) SELECT {", ".join(values)}
        FROM plan CROSS JOIN {table} WHERE run_id = original AND ({only})
    """
