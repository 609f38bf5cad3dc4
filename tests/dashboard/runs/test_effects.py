"""Whether money moved, as the API, the headline, the list and a request's page tell it."""

from harnessweaver.errors import ToolError
from tests.support.desk import refund_tool
from tests.support.people import make_person
from tests.support.shopfloor import Api

PII = {"input": [{"id": "pii", "use": "pii.regex"}]}


def paying(*amounts, **more):
    async def code(s):
        for usd in amounts:
            await s.tool("refund", usd=usd, **more)
        return "done"

    return code


def outcomes(view):
    return [(each["tool"], each["outcome"]) for each in view["effects"]]


def test_the_api_gives_each_write_with_its_redacted_arguments_and_key(till):
    till.open(paying(7, 250, note="For ada@example.com"), guardrails=PII)
    till.run()
    [effect] = till.view()["effects"]
    assert effect["arguments"] == {"usd": 7, "note": "For [EMAIL]"}
    assert (effect["tool"], effect["outcome"], effect["key"][:3]) == ("refund", "done", "hw_")
    assert till.api.get("runs").json()["items"][0]["effects"] == [effect]


def test_a_tool_that_refuses_has_changed_nothing(till):
    till.open(paying(7), refund=refund_tool(ToolError("Already refunded.")))
    till.run()
    assert outcomes(till.view()) == [("refund", "failed")]


def test_of_a_hidden_child_only_the_outcome_is_given(till):
    async def parent(s):
        await s.run("child", "A1")

    till.open(parent, child=paying(7))
    till.run()
    assert outcomes(till.view()) == [("refund", "done")]
    vera = make_person("vera", allow=["view:refund"])
    [effect] = Api(vera).get(f"runs/{till.run_id}").json()["effects"]
    assert {name for name, value in effect.items() if value} == {"outcome", "place"}
