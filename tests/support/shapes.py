"""Deploying another handler to a Desk, and asking what became of a run."""

import asyncio

from tests.support.desk import Desk, handled_by


def desk_with(handler, **options):
    return Desk(tasks=handled_by(handler), **options)


def deploy(desk, handler):
    desk.restart(tasks={**desk.sections["tasks"], **handled_by(handler)})


def pay(s, usd):
    return s.tool("refund", usd=usd)


def paying(*amounts):
    """A handler that pays these amounts, one after the other."""

    async def handler(s, input):
        for usd in amounts:
            await s.tool("refund", usd=usd)

    return handler


async def many_turns():
    for _ in range(100):
        await asyncio.sleep(0)


def first_let(monkeypatch, store, name, act, when=lambda *_: True):
    """Another process acts just before this one's next such call of the store."""
    call = getattr(store, name)

    async def later(*arguments):
        if when(*arguments):
            monkeypatch.setattr(store, name, call)
            await act(*arguments)
        return await call(*arguments)

    monkeypatch.setattr(store, name, later)


async def approve_all(desk, result):
    """Approves until the run ends, or asks for something else than an approval."""
    while result.approval is not None and result.approval.kind == "approval":
        result = await desk.answer(result)
    return result


def arguments_shown(request):
    return request.call.arguments, [call.arguments for call in request.earlier_calls]
