"""Handlers that make two gated payments, themselves or through children."""

import asyncio


async def pays(s, usd):
    await s.tool("refund", usd=usd)


async def pays_twice(s, usd):
    await pays(s, usd)
    await pays(s, usd + 1)


async def pays_side_by_side(s, usd):
    await asyncio.gather(pays(s, usd), pays(s, usd + 1))


async def has_a_child(s, usd):
    await s.run("pays_twice", usd)


async def has_a_grandchild(s, usd):
    await s.run("has_a_child", usd)


async def has_two_children(s, usd):
    await asyncio.gather(s.run("pays", usd), s.run("pays", usd + 1))


async def pays_beside_a_child(s, usd):
    await asyncio.gather(pays(s, usd), s.run("pays", usd + 1))


async def pays_after_a_child_beside_a_slow_task(s, usd):
    async def after_a_child():
        await s.run("pays", usd)
        await pays(s, 7)

    async def slowly():
        for _ in range(300):
            await asyncio.sleep(0)
        await pays(s, usd + 1)

    await asyncio.gather(after_a_child(), slowly())


SHAPES = (
    pays_twice,
    pays_side_by_side,
    has_a_child,
    has_a_grandchild,
    has_two_children,
    pays_beside_a_child,
    pays_after_a_child_beside_a_slow_task,
)
TASKS = {
    handler.__name__: {"runner": {"use": "session", "handler": handler}}
    for handler in (pays, *SHAPES)
}


def due_from(shape):
    return [7, 250, 251] if shape is pays_after_a_child_beside_a_slow_task else [250, 251]
