import pytest

from harnessweaver.contract.durable import FORMAT_VERSION
from tests.fixtures.stored import run_app

VERSIONS = range(1, FORMAT_VERSION + 1)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("store", ["django", "sqlite"])
def test_a_run_that_an_earlier_version_stored_is_resumed(tmp_path, store, version):
    printed = run_app(store, "finish", tmp_path, version)

    # A run that began afresh would also have sent its email.
    assert printed == ["awaiting_approval", "paid 500", "completed Refunded."]


@pytest.mark.parametrize("version", VERSIONS)
def test_stored_runs_of_every_shape_go_on_and_repeat_nothing(tmp_path, version):
    assert run_app("shapes", "finish", tmp_path, version) == [
        *("paid 101", "paid 1", "parallel completed None"),
        *("paid 102", "paid 2", "parent completed None"),
        "unknown completed one key",
        *("paid 3", "failed completed None"),
        "reviewed completed Draft one",
        *("paid 104", "paid 4", "steps completed None"),
        *("paid 105", "paid 50", "resumed completed None"),
    ]


# Format 1 had none of these.
@pytest.mark.parametrize("version", VERSIONS[1:])
def test_stored_stages_totals_questions_timers_and_threads_go_on(tmp_path, version):
    assert run_app("waits", "finish", tmp_path, version) == [
        *("paid 500", "staged completed None"),
        "over the total blocked None",
        *("credited 40", "within the total completed None"),
        "question completed 7",
        *("first day awaiting_approval None", "paid 2", "second day completed None"),
        "held turn pending None",
        "held turn completed I am [EMAIL_1] / Wait / Yes / Held",
        "Not [EMAIL_2] but [EMAIL_1]",
    ]
