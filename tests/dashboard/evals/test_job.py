import asyncio
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone

from dashboard.core.database import in_database
from dashboard.evals import job, replaying, trials
from dashboard.evals.models import Trial, TriedRun
from tests.support.desk import handled_by
from tests.support.people import owner
from tests.support.recorded import STRICTER, finish_trials, write_draft

PAGE = "/manage/profiles/tenant/what-if/"


@pytest.fixture
def olivia(desk, monkeypatch):
    """She has started a trial of three runs, and each is saved as soon as it is replayed."""
    monkeypatch.setattr(job, "_SAVE_SECONDS", 0)
    for usd in (20, 70, 450):
        desk.pay(usd)
    person = owner()
    write_draft(person, STRICTER)
    trials.start_trial(person.actor, "tenant")
    return person


@pytest.fixture
def examined(monkeypatch):
    """The runs that were replayed. `examined.before[n]` is awaited before the nth."""
    examine = replaying.StoredRunReplayer.examine

    class Examined(list):
        before = {}

    async def noting(replayer, run_id):
        if hook := seen.before.pop(len(seen), None):
            await hook()
        seen.append(run_id)
        return await examine(replayer, run_id)

    seen = Examined()
    monkeypatch.setattr(replaying.StoredRunReplayer, "examine", noting)
    return seen


def found():
    """The verdicts, newest run first. The oldest is replayed first, for running totals."""
    return list(TriedRun.objects.order_by("pk").values_list("verdict", flat=True))


def ago(seconds):
    return timezone.now() - timedelta(seconds=seconds)


def test_a_server_that_stops_leaves_the_rest_to_the_next(olivia, examined):
    async def stop_midway():
        reached = asyncio.Event()

        async def stall():
            reached.set()
            await asyncio.Event().wait()

        examined.before[1] = stall
        work = asyncio.create_task(job.work_on_trials())
        await reached.wait()
        work.cancel()
        await asyncio.wait([work])

    async_to_sync(stop_midway)()
    assert found() == ["", "", "same"]
    assert "Replayed 1 of 3 runs" in olivia.client().get(PAGE).text

    finish_trials()
    assert found() == ["blocked", "needs_approval", "same"]
    assert len(examined) == 3


def test_a_killed_servers_trial_is_taken_over_once_its_lease_has_passed(olivia):
    Trial.objects.update(attempts=1, held_until=ago(-60))
    finish_trials()
    assert found() == ["", "", ""]

    Trial.objects.update(held_until=ago(1))
    finish_trials()
    assert Trial.objects.get().state == "done"


def test_servers_that_look_at_once_replay_each_run_once(olivia, examined):
    async def three_servers():
        await asyncio.gather(*(job.work_on_trials() for _ in range(3)))

    async_to_sync(three_servers)()
    assert (len(examined), Trial.objects.get().attempts) == (3, 1)


def test_a_server_that_was_taken_over_saves_nothing_more(olivia, examined):
    examined.before[1] = lambda: in_database(Trial.objects.update, attempts=2)
    finish_trials()
    assert (found(), Trial.objects.get().state) == (["", "", "same"], "running")


def test_a_trial_that_keeps_ending_servers_fails_visibly(olivia):
    Trial.objects.update(attempts=job.MOST_ATTEMPTS)
    finish_trials()
    assert "It didn't finish" in olivia.client().get(PAGE).text


def test_stopping_keeps_what_was_found(olivia, examined):
    actor = olivia.actor
    examined.before[1] = lambda: in_database(trials.stop_trial, actor, "tenant")
    finish_trials()
    assert found() == ["", "", "same"]
    assert "Stopped early" in olivia.client().get(PAGE).text


def test_a_server_without_the_app_waits_for_one_with_it_and_then_says_so(olivia, serve_apps):
    serve_apps([])
    finish_trials()
    assert found() == ["", "", ""]

    Trial.objects.update(held_until=ago(60))
    finish_trials()
    assert found() == ["unknown"] * 3
    assert "The app desk isn't loaded here" in TriedRun.objects.first().why


def test_a_handler_that_never_returns_is_given_up(olivia, desk, monkeypatch):
    async def waits_for_ever(session, order):
        await asyncio.Event().wait()

    monkeypatch.setattr(replaying, "LONGEST_REPLAY_SECONDS", 0.05)
    desk.restart(tasks=handled_by(waits_for_ever))
    finish_trials()
    assert found() == ["unknown"] * 3
    assert "given up" in TriedRun.objects.first().why
