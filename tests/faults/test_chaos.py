import pytest

from benchmarks.chaos import BLOWS, run_chaos
from benchmarks.chaos_checks import FAULTS, faults_of
from benchmarks.chaos_desk import Line
from benchmarks.chaos_people import Order


@pytest.mark.postgres
def test_a_short_chaos_run_finds_no_fault(tmp_path):
    report = run_chaos(tmp_path, runs=100, blows=BLOWS, seed=1)

    assert report.faults == {fault: [] for fault in FAULTS}
    assert all(report.seen[each] for each in (*BLOWS, "raced answers", "payments"))
    assert not report.seen["responses of 500"]


@pytest.mark.parametrize(
    ("status", "closed_as", "log", "faults"),
    [
        ("completed", "approved", "approving pay", []),
        ("completed", "approved", "pay approving", ["unapproved payments"]),
        ("blocked", "rejected", "approving pay", ["unapproved payments", "lost answers"]),
        ("completed", "approved", "approving pay pay", ["double payments"]),
        ("completed", "approved", "approving", ["missing payments"]),
        ("running", "approved", "approving", ["stuck runs"]),
        ("failed", "approved", "approving", ["runs with a wrong end"]),
        (None, "approved", "approving", ["lost runs"]),
    ],
)
def test_the_checks_name_what_went_wrong(status, closed_as, log, faults):
    order = Order("direct-1-500", "run_1", acknowledged={"apr_1": [("fay", "approve")]})
    requests = {"apr_1": ("approval", closed_as, "fay")}

    assert list(faults_of(order, status, requests, [*map(Line, log.split())])) == faults
