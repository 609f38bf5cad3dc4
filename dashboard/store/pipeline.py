"""The writing thread's driver on PostgreSQL: statements travel together until a reply is needed.

A round trip costs more than the writes in it. This drives libpq's pipeline mode itself, because
psycopg's spends as long in Python on each statement as the round trip would take.
"""

import itertools
import selectors
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from dashboard.core.drivers import PARAMETER, WORDS, Reply

_serial = itertools.count()


class _Sent(NamedTuple):
    text: bytes
    values: Any
    reply: Reply


class PipelineDriver:
    is_postgres = True

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self._link = connection.pgconn
        self._types = Transformer(connection)
        self._prepared: dict[bytes, bytes] = {}
        self._unsent: list[_Sent] = []
        self._socket = getattr(selectors, "PollSelector", selectors.SelectSelector)()
        self._descriptor = self._link.socket
        self._socket.register(self._descriptor, selectors.EVENT_READ)

    def send(self, statement: str, values: Mapping[str, Any]) -> Reply:
        text, names, formats = _numbered(statement)
        dumped = self._types.dump_sequence([values[name] for name in names], formats)
        reply = Reply([], wait=self._exchange)
        self._unsent.append(_Sent(text, dumped, reply))
        return reply

    def roll_back(self) -> None:
        self._unsent.clear()
        if self._link.transaction_status != TransactionStatus.IDLE:
            self.send("ROLLBACK", {}).rows()

    def _exchange(self) -> None:
        batch, self._unsent = self._unsent, []
        link = self._link
        link.enter_pipeline_mode()
        # A statement is prepared when first met, and that has a result of its own.
        expected: list[Reply | bytes] = []
        new: dict[bytes, bytes] = {}
        for text, values, reply in batch:
            if (name := self._prepared.get(text) or new.get(text)) is None:
                name = new[text] = b"store_%d" % next(_serial)
                link.send_prepare(name, text)
                expected.append(text)
            link.send_query_prepared(name, values)
            expected.append(reply)
        link.pipeline_sync()
        results = list(self._results())
        link.exit_pipeline_mode()
        for awaited, result in zip(expected, results, strict=False):
            _check(result)
            if isinstance(awaited, bytes):
                self._prepared[awaited] = new[awaited]
                continue
            awaited.wait, awaited.changed = None, result.command_tuples or 0
            if result.ntuples:
                self._types.set_pgresult(result)
                awaited.found = self._types.load_rows(0, result.ntuples, tuple)
        # Outside a transaction, the commit comes after the last statement and may fail too.
        _check(results[-1])

    def _results(self) -> Iterator[PGresult]:
        link = self._link
        while link.flush():
            self._socket.modify(self._descriptor, selectors.EVENT_READ | selectors.EVENT_WRITE)
            self._receive()
            self._socket.modify(self._descriptor, selectors.EVENT_READ)
        while True:
            while link.is_busy():
                self._receive()
            if (result := link.get_result()) is None:
                if self.connection.closed:
                    raise psycopg.OperationalError("the connection was lost")
            elif result.status == ExecStatus.PIPELINE_SYNC:
                return
            else:
                yield result

    def _receive(self) -> None:
        self._socket.select()
        self._link.consume_input()


def _check(result: PGresult) -> None:
    if result.status == ExecStatus.FATAL_ERROR:
        raise error_from_result(result)


@cache
def _numbered(statement: str) -> tuple[bytes, list[str], list[PyFormat]]:
    """The statement with `$1` for its first parameter and so on, and their names in that order."""
    statement = statement.format_map(WORDS["postgresql"])
    names = list(dict.fromkeys(PARAMETER.findall(statement)))
    text = PARAMETER.sub(lambda found: f"${names.index(found[1]) + 1}", statement)
    return text.encode(), names, [PyFormat.TEXT] * len(names)
