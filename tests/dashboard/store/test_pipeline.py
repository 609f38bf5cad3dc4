"""Statements that are sent without waiting, which on PostgreSQL travel together."""

import pytest
from django.db import IntegrityError

from dashboard.core.sql import read
from dashboard.store.writer import write
from harnessweaver.contract.errors import StoreUnavailable

ADD = "INSERT INTO runs_checkpoint (run_id, payload) VALUES (:run_id, :payload)"
ALL = "SELECT payload FROM runs_checkpoint ORDER BY run_id"

pytestmark = pytest.mark.django_db(transaction=True)


async def test_each_statement_sees_those_before_it_however_large_they_are():
    large = "é" * 300_000

    def add_and_look(current):
        looks = []
        for run_id in "abc":
            current.send(ADD, run_id=run_id, payload=large)
            looks.append(current.send(ALL))
        return [look.column().count(large) for look in reversed(looks)]

    assert await write(add_and_look) == [3, 2, 1]


async def test_a_failure_that_nobody_waited_for_undoes_the_transaction():
    met_late = "SELECT count(*) FROM runs_checkpoint WHERE payload = 'kept'"

    def add_twice(current):
        current.send(ADD, run_id="a", payload="first")
        current.send(ADD, run_id="a", payload="second")
        current.send(met_late)

    with pytest.raises(IntegrityError):
        await write(add_twice)
    await write(lambda current: current.send(ADD, run_id="b", payload="kept"))

    assert await read(lambda sql: sql.column(ALL)) == ["kept"]
    assert await write(lambda current: current.one(met_late)) == (1,)


@pytest.mark.only_on("postgres")
async def test_a_connection_that_is_lost_midway_is_an_outage_and_is_replaced():
    def add_and_hang_up(current):
        current.send(ADD, run_id="a", payload="lost")
        current.send("SELECT pg_terminate_backend(pg_backend_pid())")

    with pytest.raises(StoreUnavailable):
        await write(add_and_hang_up)
    await write(lambda current: current.send(ADD, run_id="b", payload="kept"))

    assert await read(lambda sql: sql.column(ALL)) == ["kept"]
