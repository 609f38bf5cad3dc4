"""Online evals' samples, one for each run."""

import hashlib

from dashboard.runs.models import Sample
from dashboard.store import payloads, rows
from dashboard.store.sql import Transaction
from harnessweaver.contract.evals import OnlineSample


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
    return int.from_bytes(digest[:8], signed=True)


def oldest_first(task: str | None) -> list[OnlineSample]:
    found = Sample.objects.all() if task is None else Sample.objects.filter(task=rows.text(task))
    texts = found.order_by("at", "id").values_list("payload", flat=True)
    return [payloads.read_model(OnlineSample, text) for text in texts]
