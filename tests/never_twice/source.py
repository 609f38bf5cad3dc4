"""Writes a program out as Python. This text is what runs, and what a failing case prints."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

import harnessweaver as hw
from tests.never_twice.programs import SHAPES, WRITES, Case, Node

_CALLS = {
    "look": 's.tool("look", ref="{name}")',
    "model": 's.generate(messages=[hw.Message.user("{name}")])',
    "own_read": 's.step("{name}", own_read, s)',
    "now": 's.now("{name}")',
    "random": 's.random("{name}")',
    "uuid": 's.uuid("{name}")',
    "unnamed_uuid": "s.uuid()",
    "memory": 's.memory.put("{name}", 1)',
    "pause": "pause()",
}
_SHAPES = {
    "gather": ["await asyncio.gather({calls})"],
    "gather_all": ["raise_first(await asyncio.gather({calls}, return_exceptions=True))"],
    # Tasks, because as_completed starts coroutines in an order that no seed decides.
    "as_completed": [
        "for done in asyncio.as_completed([*map(asyncio.create_task, [{calls}])]):",
        "    await done",
    ],
    "group": [
        "async with asyncio.TaskGroup() as group:",
        "    for branch in [{names}]:",
        "        group.create_task(branch())",
    ],
    "semaphore": [
        "limit{id} = asyncio.Semaphore({slots})",
        "await asyncio.gather(*(in_turn(limit{id}, branch) for branch in [{names}]))",
    ],
}


def load(program: Node, world, versions: tuple[Node, ...]) -> dict:
    """The `tasks` section of a spec. The task to run is `main`.

    A child's task stays defined when a deploy stops calling it, since its runs may still wait.
    """

    async def in_turn(limit, branch):
        await world.pause()
        async with limit:
            await branch()

    names = {
        "asyncio": asyncio,
        "hw": hw,
        "suppress": suppress,
        "pause": world.pause,
        "own_read": world.own_read,
        "may_fail": world.may_fail,
        **{each.__name__: each for each in (in_turn, retried, raise_first, output_of, report)},
    }
    children = {node.name: node for each in (*versions, program) for node in _tasks_of(each)[1:]}
    tasks = {}
    for node in (program, *children.values()):
        exec("\n".join(_task(node)), names)
        runner = {"use": "session", "handler": names.get(node.name)}
        if node.kind == "workflow":
            runner = {"use": "workflow", "steps": names["steps"]}
        name = "main" if node is program else node.name
        tasks[name] = {"runner": runner, "tools": ["look", *WRITES]}
    return tasks


async def retried(seconds, attempt):
    for _ in range(2):
        with suppress(TimeoutError):
            return await asyncio.wait_for(attempt(), seconds)
    return await attempt()


def raise_first(results):
    for result in results:
        if isinstance(result, BaseException):
            raise result


def output_of(child):
    if child.status == "blocked":
        raise hw.errors.RunBlocked("The child was blocked.", code="child_blocked")
    if not child.ok:
        raise RuntimeError(f"The child ended as {child.status}.")
    return child.output


async def report(s, inputs):
    return sorted(name for step in inputs.keys() - {"input"} for name in inputs[step]["paid"])


def describe(case: Case) -> str:
    lines = [
        f"Seed {case.seed}: rollout={case.rollout} kills={case.kills} fates={case.fates}",
        f"on_reject={case.on_reject} failures={case.failures} "
        f"broken_connections={case.broken_connections}",
    ]
    for number in sorted({0, *case.rollout}):
        lines += ["", f"# Version {number}", source_of(case.versions[number])]
    return "\n".join(lines)


def source_of(program: Node) -> str:
    return "\n".join(line for node in _tasks_of(program) for line in _task(node))


def _tasks_of(program: Node) -> list[Node]:
    children = {node.name: node for node in program.walk() if node.kind == "child"}
    return [program, *children.values()]


def _task(node: Node) -> Iterator[str]:
    if node.kind != "workflow":
        body = ["paid = []", *_sequence(node), "return sorted(paid)"]
        yield from _function(f"{node.name}(s, input)", body)
        return
    names, steps = {step.id: step.name for step in node.parts}, []
    for step in node.parts:
        result = 'return {"paid": paid, "round": inputs.get("round", 1)}'
        yield from _function(f"{step.name}(s, inputs)", ["paid = []", *_sequence(step), result])
        needs = [names[need] for need in step.needs if need in names]
        fields = f"id={step.name!r}, handler={step.name}, needs={needs}"
        if step.rounds > 1:
            verdict = f'return output["round"] == {step.rounds}'
            yield from _function(f"judge_{step.name}(s, output)", [verdict])
            fields += f", evaluator=judge_{step.name}"
        steps.append(f"dict({fields}),")
    steps.append(f"dict(id='report', handler=report, needs={[*names.values()]}),")
    yield from ["steps = [", *_indented(steps), "]"]


def _indented(lines) -> list[str]:
    return [f"    {line}" for line in lines]


def _function(signature: str, body) -> list[str]:
    return [f"async def {signature}:", *_indented([*body] or ["pass"])]


def _sequence(node: Node) -> Iterator[str]:
    for part in node.parts:
        yield from _statements(part)


def _awaited(node: Node, call: str) -> str:
    return f"await retried({node.timeout}, lambda: {call})" if node.timeout else f"await {call}"


def _statements(node: Node) -> Iterator[str]:
    if node.kind in WRITES:
        arguments = f'ref="{node.name}", usd={node.usd}'
        if node.draws:
            yield f"value{node.id} = await {_CALLS[node.draws].format(name=node.name)}"
            arguments += f", note=str(value{node.id})"
        call = f's.tool("{node.kind}", {arguments})'
        yield f"with suppress(hw.errors.ToolError): paid.append({_awaited(node, call)})"
    elif node.kind == "child":
        call = f's.run("{node.name}", dict(ref="{node.name}", usd={node.usd}))'
        yield f"paid.extend(output_of({_awaited(node, call)}))"
    elif node.kind == "may_fail":
        yield "may_fail()"
    elif node.kind not in SHAPES:
        yield _awaited(node, _CALLS[node.kind].format(name=node.name))
    elif node.timeout:
        yield from _function(f"attempt{node.id}()", _shape(node))
        yield _awaited(node, f"attempt{node.id}()")
    else:
        yield from _shape(node)


def _shape(node: Node) -> Iterator[str]:
    if node.kind == "sequence":
        yield from _sequence(node)
    elif node.kind == "wait_for":
        yield from _function(f"limited{node.id}()", _sequence(node))
        yield f"await asyncio.wait_for(limited{node.id}(), 60)"
    elif node.parts:
        names = [f"branch{node.id}_{number}" for number in range(len(node.parts))]
        for name, part in zip(names, node.parts, strict=True):
            yield from _function(f"{name}()", _statements(part))
        calls, slots = ", ".join(f"{name}()" for name in names), max(1, len(names) - 1)
        for line in _SHAPES[node.kind]:
            yield line.format(id=node.id, names=", ".join(names), calls=calls, slots=slots)
