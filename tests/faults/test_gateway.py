"""The gateway's holds when servers are killed, stopped or many, and when the holds are many."""

import asyncio
import json
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from tests.support.gatedesk import gate_desk, new_order
from tests.support.server import wait_until

HELD = 1_000


@pytest.fixture
def desk(tmp_path, database_url):
    with gate_desk(tmp_path, database_url, HARNESSWEAVER_LEASE_SECONDS="3") as desk:
        yield desk


def test_one_payment_whichever_server_dies_and_whichever_gets_the_retry(desk):
    second = desk.site.serve(desk.desk.spec)
    with ThreadPoolExecutor() as pool:
        # A client that waits on one server is not joined through the other.
        order = new_order()
        held = pool.submit(desk.pay, "patient", order, server=second)
        desk.until_asked(order)
        beside = pool.submit(desk.pay, "patient", order)
        for request in desk.until_asked(order, 2):
            desk.fay.post(f"approvals/{request['approval_id']}", json={"decision": "approve"})
        assert held.result().json()["run_id"] != beside.result().json()["run_id"]
        # Nor is a result that one of them delivered collected through the other.
        for server in (second, desk.server, second):
            assert not desk.pay("patient", order, 5, server=server).json()["earlier"]

        # The retry comes at once, while the dead server's client still seems to wait.
        order = new_order()
        held = pool.submit(desk.pay, "patient", order, server=second)
        desk.until_asked(order)
        second.kill()
        assert isinstance(held.exception(), httpx2.TransportError)
        retry = pool.submit(desk.pay, "patient", order)
        desk.answer(order)
        assert retry.result().json()["earlier"]
        assert (desk.payments(order), desk.requests(order)) == (1, [])

        # The only server is killed during a hold, and comes back.
        order = new_order()
        held = pool.submit(desk.pay, "patient", order)
        desk.until_asked(order)
        desk.server.restart()
        assert isinstance(held.exception(), httpx2.TransportError)
        retry = pool.submit(desk.pay, "patient", order)
        desk.answer(order)
        assert retry.result().json()["result"] == {"paid": 500}
        assert (desk.payments(order), desk.requests(order)) == (1, [])

        # A server that is asked to stop tells its clients to call again.
        order = new_order()
        held = pool.submit(desk.pay, "patient", order)
        desk.until_asked(order)
        assert desk.server.stop() == 0
        assert held.result().status_code == 202


def test_a_payment_that_a_crash_left_in_doubt_is_joined_and_not_made_again(desk):
    order = new_order()
    desk.server.restart(HARNESSWEAVER_FAULT="effect.after")
    with pytest.raises(httpx2.TransportError):
        desk.pay("brief", order, 5)
    desk.server.restart()
    assert desk.pay("brief", order, 5).json()["approval"]["kind"] == "unknown_outcome"
    desk.until(desk.answer(order, "happened", result={"paid": 5}), "completed")
    assert desk.pay("brief", order, 5).json()["result"] == {"paid": 5}
    assert desk.payments(order) == 1


@pytest.fixture
def many_files():
    """For this process and the servers that it starts."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * HELD), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="It counts in Linux's /proc")
async def test_a_thousand_held_calls_take_no_thread_and_no_database_connection(many_files, desk):
    process, address = Path(f"/proc/{desk.server.popen.pid}"), httpx2.URL(desk.server.url)

    async def hold(number):
        reader, writer = await asyncio.open_connection(address.host, address.port)
        body = json.dumps({"order": f"held-{number}", "usd": 500})
        writer.write(
            f"POST /gateway/paydesk/tireless/tools/pay HTTP/1.1\r\nHost: {address.host}\r\n"
            f"x-api-key: {desk.keys['agent']}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        return reader, writer

    def open_requests():
        count = "from dashboard.approvals.models import Request; print(Request.objects.count())"
        return int(desk.site.django(count))

    clients = [await hold(number) for number in range(HELD)]
    try:
        wait_until(lambda: open_requests() == HELD, "every call to be held")
        threads, files = (len(list((process / part).iterdir())) for part in ("task", "fd"))
        assert threads < 40
        # Each client has its socket. A database connection would be one more file.
        assert HELD <= files < HELD + 100
        assert desk.post("brief", "tools/echo").status_code == 200

        [request] = desk.fay.get("approvals", params={"limit": 1}).json()["items"]
        desk.fay.post(f"approvals/{request['approval_id']}", json={"decision": "approve"})
        order = request["call"]["arguments"]["order"]
        reader, _ = clients[int(order.removeprefix("held-"))]
        assert await reader.readline() == b"HTTP/1.1 200 OK\r\n"
        assert desk.desk.payments == [order]
    finally:
        for _, writer in clients:
            writer.close()
