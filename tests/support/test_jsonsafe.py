import itertools
import json
import sys
from collections import UserDict, deque, namedtuple
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum, StrEnum
from types import MappingProxyType, SimpleNamespace
from typing import Any

import pytest
from pydantic import BaseModel, Field, RootModel, SecretStr, field_serializer

from harnessweaver.support import jsonsafe
from harnessweaver.support.jsonsafe import to_json
from harnessweaver.testing import FakeTool, harness_for_test

CYCLE, TOO_LARGE = "[circular reference]", "[cut: too large]"


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(jsonsafe, "EXPANSION_BUDGET", 2_000)


@dataclass(eq=False)
class Node:
    links: Any = field(default_factory=list)


class Folder(BaseModel):
    name: str = Field("top", serialization_alias="title")
    key: SecretStr = SecretStr("hidden")
    inner: list["Folder"] = Field([], serialization_alias="children")
    private: Any = Field("hidden", exclude=True)


def test_python_values_become_their_json_equivalents():
    class Text(str):
        def __str__(self):
            return self

    value = {
        1: namedtuple("Point", "x y")(Decimal("1.5"), float("nan")),
        (1, 2): {3, 1},
        StrEnum("Key", "day").day: [date(2026, 1, 5), timedelta(minutes=1), b"\xff", Text("a\0")],
        None: [Enum("Size", {"pair": (1, 2)}).pair, deque([1]), MappingProxyType({"a": 10**50})],
    }
    assert json.dumps(to_json(value)) == json.dumps(
        {
            "1": ["1.5", None],
            "[1, 2]": [1, 3],
            "day": ["2026-01-05", 60.0, "/w==", "a\ufffd"],
            "null": [[1, 2], [1], {"a": 10**50}],
        }
    )


def test_a_cycle_is_cut_where_it_closes_and_sharing_is_no_cycle():
    shared = {"n": 1}
    order = {"a": shared, "b": shared, "lines": []}
    order["lines"] += [order, {"order": order}]
    assert to_json(order) == {"a": shared, "b": shared, "lines": [CYCLE, {"order": CYCLE}]}


@pytest.mark.parametrize("make", [Node, SimpleNamespace])
def test_a_cycle_through_an_object_is_cut_there(make):
    node = make()
    node.links = (node, node)
    assert to_json(node) == {"links": [CYCLE, CYCLE]}


def test_a_model_with_a_cycle_keeps_its_aliases_and_its_secrets():
    top = Folder()
    top.inner += [top, top]
    assert to_json(top) == {"title": "top", "key": "**********", "children": [CYCLE, CYCLE]}


def test_a_models_own_way_around_its_cycle_is_kept():
    class Line(BaseModel):
        order: Any = None

        @field_serializer("order")
        def _as_id(self, order):
            return "A1"

    line = Line()
    line.order = [line]
    assert to_json(line) == {"order": "A1"}


@pytest.mark.parametrize(
    "double",
    [
        lambda it: [it, it],
        lambda it: {"a": it, "b": it},
        lambda it: Node(deque([it, it])),
        lambda it: UserDict(a=it, b=it),
        lambda it: Folder(inner=[it, it]),
        lambda it: RootModel[Any]([it, it]),
    ],
)
def test_shared_references_that_explode_are_cut_with_a_note(small_budget, double):
    value = Folder()
    for _ in range(40):
        value = double(value)
    assert TOO_LARGE in json.dumps(to_json(value))


def test_a_graph_in_which_all_know_all_ends(small_budget):
    nodes = [Node(set()) for _ in range(30)]
    for node in nodes:
        node.links.update(nodes)
    assert TOO_LARGE in json.dumps(to_json(nodes))


def test_a_long_text_that_is_repeated_counts_each_time(small_budget):
    copied = to_json(["x" * 50_000] * 100)
    assert copied == ["x" * 50_000] * 3 + [TOO_LARGE] * 97


def test_endless_containers_end_with_a_note(small_budget):
    class Numbers(list):
        def __iter__(self):
            return itertools.count()

    class Tree(Mapping):
        def __iter__(self):
            return itertools.count()

        def __getitem__(self, key):
            return Tree()

        def __len__(self):
            return 1

    numbers = to_json(Numbers())
    assert (numbers[:2], numbers[-1]) == ([0, 1], TOO_LARGE)
    assert TOO_LARGE in to_json(Tree())


def test_an_ordinary_value_is_whole_however_far_past_the_budget(small_budget):
    class Report(BaseModel):
        rows: list[Any]

    rows = [{"n": n, "text": str(n) * 200, "tags": ()} for n in range(5_000)]
    expected = json.loads(json.dumps(rows))
    assert to_json(rows) == expected
    assert to_json(Report(rows=rows)) == {"rows": expected}


@pytest.mark.parametrize("fail", [lambda: 1 / 0, lambda: sys.exit(1)])
def test_an_object_that_cannot_be_read_spoils_only_its_own_place(fail):
    class Broken:
        def __str__(self):
            return fail()

    assert to_json({"id": 7, "receipt": Broken()}) == {"id": 7, "receipt": "[unreadable Broken]"}


async def test_a_tool_whose_result_refers_to_itself_is_done():
    def pay():
        receipt = {"id": 7}
        receipt.update(first=receipt, last=receipt)
        return receipt

    async with harness_for_test(tools=[FakeTool("pay", pay)]).session() as session:
        assert await session.tool("pay") == {"id": 7, "first": CYCLE, "last": CYCLE}
