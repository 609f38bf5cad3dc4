"""Online evals' samples, one for each run."""

import hashlib

from dashboard.core.sql import Sql, Transaction
from dashboard.store import payloads, rows
from harnessweaver.contract.evals import OnlineSample
from harnessweaver.evals.reports import STOPPED


def put(current: Transaction, sample: OnlineSample) -> None:
    row = {
        "run_id": sample.run_id,
        "tenant": rows.text(sample.tenant),
        "task": rows.text(sample.task),
        "at": current.moment(sample.at),
        "shape": _shape_of(sample),
        "payload": payloads.pack(sample),
    }
    current.insert("runs_sample", row, replace_on="run_id")


def _shape_of(sample: OnlineSample) -> int:
    grades = sorted((name, grade.passed) for name, grade in sample.grades.items())
    fired = sorted({firing.guard for firing in sample.guards if firing.shadow})
    digest = hashlib.sha256(payloads.dump([grades, fired]).encode()).digest()
    # The lowest bit is flipped for a stopped run, which a migration can do to stored shapes too.
    return int.from_bytes(digest[:8], signed=True) ^ (sample.status in STOPPED)


def oldest_first(sql: Sql, task: str | None) -> list[OnlineSample]:
    of_task = "" if task is None else "WHERE task = :task"
    texts = sql.column(f"SELECT payload FROM runs_sample {of_task} ORDER BY at, id", task=task)
    return [payloads.read_model(OnlineSample, text) for text in texts]
