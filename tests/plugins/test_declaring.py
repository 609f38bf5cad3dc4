from datetime import timedelta

import pytest

import harnessweaver as hw
from harnessweaver.plugins.versions import parse_version, satisfies


def guard(name):
    return hw.provider(port="Guardrail", name=name)(type("Guard", (), {}))


@pytest.mark.parametrize(
    ("version_range", "inside", "outside"),
    [
        (">=1.0,<2", "1.0.0 1.9.9", "0.9.9 2.0.0 2.0.0-rc.1 1.5.0-rc.1"),
        ("^1.2", "1.2.0 1.99.0", "1.1.9 2.0.0"),
        ("^0.2.3", "0.2.9", "0.3.0 0.2.2"),
        ("^0.0.3", "0.0.3", "0.0.4"),
        ("~1.2.3", "1.2.9", "1.3.0"),
        ("~1", "1.9.0", "2.0.0"),
        ("1.x || >=3", "1.4.0 3.0.0", "2.0.0"),
        ("> 1.2 <= 2.1", "1.3.0 2.1.9", "1.2.9 2.2.0"),
        ("1 - 2.3", "2.3.9", "2.4.0"),
        ("=1.2.3", "1.2.3+build", "1.2.4"),
        (">=1.0.0-rc.2", "1.0.0-rc.10 1.0.0", "1.0.0-rc.1"),
        ("<=1", "1.9.0", "2.0.0-rc.1"),
        ("=1.2.3-rc.1", "1.2.3-rc.1", "1.2.3"),
        ("<1.2.3-rc.1", "1.2.3-beta", "1.2.3-rc.1 1.2.3-rc.2"),
        ("*", "0.0.0", "1.0.0-a"),
    ],
)
def test_ranges_are_npm_s(version_range, inside, outside):
    assert all(satisfies(version, version_range) for version in inside.split())
    assert not any(satisfies(version, version_range) for version in outside.split())


def test_versions_sort_by_precedence():
    ordered = ["1.0.0-2", "1.0.0-11", "1.0.0-a", "1.0.0-a.1", "1.0.0", "1.2.0", "1.10.0"]
    assert sorted(set(ordered), key=parse_version) == ordered


@pytest.mark.parametrize(
    "declare",
    [
        lambda: hw.provider(port="Guard", name="a"),
        lambda: hw.provider(port="Runner", name="a"),
        lambda: hw.provider(port="Guardrail", name="Bad-Name"),
        lambda: hw.provider(port="Guardrail", name="a\n"),
        lambda: hw.provider(port="Guardrail", name="a", latency_class="instant"),
        lambda: hw.provider(port="Guardrail", name="a", contract="one"),
        lambda: hw.provider(port="PolicyEngine", name="a"),
        lambda: hw.runner("a", reaches=["model.during"]),
        lambda: hw.adapter("a", wraps=[], reaches=[]),
        lambda: hw.middleware(hooks=["run.start"], fail_mode="closed", band="baseline"),
        lambda: hw.middleware(hooks=["run.start"], fail_mode="ajar"),
        lambda: hw.middleware(hooks=["run.start"], fail_mode="open", timeout="1s1h"),
        lambda: hw.Plugin("Acme", "1.0.0"),
        lambda: hw.Plugin("acme", "1.0"),
        lambda: hw.Plugin("acme", "1.0.0", providers=[guard("other.words")]).contributions(),
    ],
)
def test_a_wrong_declaration_is_a_value_error(declare):
    with pytest.raises(ValueError, match=r"is not a|must be|needs|can't ask|lies outside"):
        declare()


@pytest.mark.parametrize(
    "declare",
    [
        lambda: hw.Plugin("acme", "1.0.0", providers=[dict]).contributions(),
        lambda: hw.Plugin("acme", "1.0.0", runners=[guard("a")]).contributions(),
        lambda: hw.Plugin(
            "acme", "1.0.0", providers=[type("B", (guard("a"),), {})]
        ).contributions(),
        lambda: hw.decider("a")(lambda request: None),
        lambda: hw.middleware(hooks=["run.start"], fail_mode="open")(lambda event, env: None),
    ],
)
def test_an_undecorated_or_sync_item_is_a_type_error(declare):
    with pytest.raises(TypeError):
        declare()


async def test_contributions_have_qualified_names():
    @hw.decider("acme.first")
    async def first(request):
        return hw.Decision.exact(request.options[0])

    @hw.middleware(hooks=[hw.HookPoint.RUN_START], fail_mode="open", timeout="250ms")
    class HTTPOfficeHours:
        async def __call__(self, event, env): ...

    words = guard("words")
    plugin = hw.Plugin("acme", "1.0.0", providers=(words, first), middleware=(HTTPOfficeHours,))
    assert plugin.contributions() == [
        hw.Contribution("provider", "acme.words", "Guardrail", words),
        hw.Contribution("provider", "acme.first", "Decider", first),
        hw.Contribution("middleware", "acme.http_office_hours", None, HTTPOfficeHours),
    ]
    assert HTTPOfficeHours.timeout == timedelta(milliseconds=250)
    assert (await first(hw.DecisionRequest(router="r", options=["a"]))).choice == "a"
