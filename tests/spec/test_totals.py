import pytest

from harnessweaver.contract.governance import StoredProfile, StoredProfiles
from harnessweaver.errors import LockViolation, SpecError
from harnessweaver.spec import spec_from_mapping
from harnessweaver.testing import FakeTool

DAILY = {"id": "daily", "tools": ["refund"], "sum": "args.usd", "per": "24h", "max": 100}
PROFILE = "tools: {totals: [{id: %s, tools: [refund], per: day, max: 5}]}"


def spec_with(*totals, own=()):
    tools = [FakeTool("refund", "paid", side_effect="write_external", totals=own).manifest()]
    return spec_from_mapping({"tools": {"totals": list(totals)}}, tools=tools)


def under(spec, **texts):
    profiles = {role: StoredProfile(role, "1.0.0", text) for role, text in texts.items()}
    return spec.with_stored(StoredProfiles(**profiles))


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"per": "week"}, "Write day, month, or a duration"),
        ({"per": "0s"}, "has no length"),
        ({"per": "day", "zone": "Berlin"}, "not a time zone"),
        ({"zone": "Europe/Berlin"}, "a duration slides"),
        ({"max": -1}, "max"),
        ({"approver_role": "cfo"}, "Add `over: require_approval`"),
        ({"sum": "arg.usd"}, "sum"),
        ({"by": "args."}, "by"),
        ({"tools": ["Refund"]}, "Did you mean 'refund'"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(change, advice):
    with pytest.raises(SpecError, match=advice):
        spec_with(DAILY | change)


def test_a_manifest_s_expressions_are_checked_at_load():
    with pytest.raises(SpecError, match="totals"):
        spec_with(own=[{"by": "arg.invoice", "per": "90d", "max": 1}])


def test_the_baseline_and_a_tenant_add_totals_and_nobody_loosens_an_earlier_one():
    spec = under(spec_with(DAILY), baseline=PROFILE % "house", tenant=PROFILE % "own")
    assert [total.id for total in spec.tools.totals] == ["house", "daily", "own"]
    with pytest.raises(LockViolation):
        under(spec_with(DAILY), tenant=PROFILE % "daily")
    with pytest.raises(LockViolation):
        under(spec_with(DAILY), baseline=PROFILE % "daily")
    with pytest.raises(LockViolation):
        under(spec_with(DAILY), tenant="tools: {require_manifest: false}")
