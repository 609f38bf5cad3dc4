import pytest

import harnessweaver as hw
from harnessweaver.errors import SpecError
from harnessweaver.testing import assert_no_content, harness_for_test
from tests.support.languages import FOUND, TEXTS

ITEMS = [
    {"id": "shipping", "content": "Parcels are shipped daily. Refunds are another matter."},
    {"id": "refunds", "title": "Refund policy", "content": "A refund takes five days."},
    {"id": "limits", "content": "Refund limits are secret.", "acl": {"roles": ["finance"]}},
    {"id": "theirs", "content": "Refunds take a year.", "acl": {"tenants": ["globex"]}},
]
FINANCE = hw.Principal(id="olivia", roles=("finance",))


async def found(source, query, principal="theo"):
    async with (
        harness_for_test({"context": {"faq": source}}) as harness,
        harness.session(principal=principal) as s,
    ):
        return [item.id for item in await s.context("faq").fetch(query)]


@pytest.mark.parametrize(
    ("query", "principal", "ids"),
    [
        ("What are the refund policies?", "theo", ["refunds", "shipping"]),
        ("refund limit", FINANCE, ["limits", "refunds", "shipping"]),
        ("Are you shipping?", "theo", ["shipping"]),
        ("Are there unicorns?", "theo", []),
        ("", "theo", ["shipping", "refunds"]),
    ],
)
async def test_the_best_of_what_the_principal_may_see_comes_first(query, principal, ids):
    assert await found({"items": ITEMS}, query, principal) == ids


async def test_hidden_items_take_no_place_within_the_limit():
    assert await found({"items": ITEMS, "max_items": 1}, "secret refund limits") == ["refunds"]


@pytest.mark.parametrize("content", ["- {id: 7, content: Café}", "items: [{id: 7, text: Café}]"])
async def test_a_file_adds_to_the_inline_items(tmp_path, content):
    (tmp_path / "faq.yaml").write_text(content, encoding="cp1252")
    source = {"file": str(tmp_path / "faq.yaml"), "items": ITEMS}
    assert sorted(await found(source, "cafe parcel")) == ["7", "shipping"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("- {id: a, content: x}\n- {id: b, content: x, acls: {}}", r"faq.yaml:2.*acl"),
        ("- {id: a, content: x}\n- {id: a, content: y}", "2 items have the id 'a'"),
    ],
)
def test_mistakes_in_the_file_are_found_at_load(tmp_path, content, cause):
    (tmp_path / "faq.yaml").write_text(content)
    with pytest.raises(SpecError, match=cause):
        harness_for_test({"context": {"faq": {"file": str(tmp_path / "faq.yaml")}}})


async def test_passthrough_fetches_nothing():
    assert await found({"use": "passthrough"}, "refunds") == []


@pytest.mark.parametrize(("require_acl", "kept"), [(False, ["ours", "open"]), (True, ["ours"])])
async def test_the_runtime_drops_what_a_leaky_provider_returns(require_acl, kept):
    @hw.provider(port="ContextProvider", name="leaky")
    class Leaky:
        async def fetch(self, query, env, *, limit=None):
            acls = {
                "other-tenant": hw.Acl(tenants=("globex",)),
                "other-role": hw.Acl(roles=("finance",)),
                "ours": hw.Acl(tenants=("acme",), principals=("theo",)),
                "open": None,
            }
            return [
                hw.ContextItem(id=name, content=name, source="x", acl=acl)
                for name, acl in acls.items()
            ]

    async def handler(s, input):
        return [item.content for item in await s.context("faq").fetch(input)]

    spec = {
        "context": {"faq": {"use": "own.leaky", "require_acl": require_acl}},
        "tasks": {"t": {"runner": {"use": "session", "handler": handler}}},
    }
    async with harness_for_test(spec, plugins=[hw.Plugin("own", "1.0.0", providers=[Leaky])]) as h:
        result = await h.run("t", "anything", principal="theo", tenant="acme")
    assert result.output == kept
    assert [event.code for event in result.trace].count("context_dropped") == 4 - len(kept)
    assert_no_content(result, "other-tenant", "other-role")


async def test_words_are_found_as_each_language_writes_them():
    source = {"items": [{"id": name, "content": text} for name, text in TEXTS.items()]}
    assert {query: sorted(await found(source, query)) for query in FOUND} == FOUND
