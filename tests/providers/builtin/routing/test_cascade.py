import json

import pytest

import harnessweaver as hw
from harnessweaver.errors import SpecError
from harnessweaver.testing import harness_for_test, output, scripted, text

UTTERANCES = {
    "billing": ["I was charged twice", "send me my invoice", "update the card on file"],
    "shipping": ["where is my parcel", "the delivery is late", "track the shipment"],
}
RULES = {
    "use": "rules",
    "rules": [
        {"when": "state.missing.key", "choice": "shipping"},
        {"when": "text.contains('VAT')", "choice": "billing"},
    ],
}


async def routed(cascade, message, *, options=None, **extras):
    """The decision, and each stage's answer on the timeline."""

    async def handler(s, input):
        decision = await s.decide("triage", text=input, **({"options": options} if options else {}))
        return decision.model_dump(mode="json")

    spec = {
        "routing": {
            "triage": {"options": [*UTTERANCES, "other"], "default": "other", "cascade": cascade}
        },
        "tasks": {"t": {"runner": {"use": "session", "handler": handler}}},
    }
    async with harness_for_test(spec, **extras) as harness:
        result = await harness.run("t", message)
    return hw.Decision(**result.output), [e for e in result.trace if e.code == "route_stage"]


@pytest.mark.parametrize(
    ("message", "choice", "asked"),
    [
        ("My VAT number", "billing", 1),
        ("Deliveries are LATE", "shipping", 2),
        ("my invoise", "billing", 3),
        ("It never turned up", "shipping", 4),
    ],
)
async def test_stages_are_tried_until_one_is_sure(message, choice, asked):
    cascade = [
        {**RULES, "id": "rules"},
        {"id": "lexical", "use": "lexical", "utterances": UTTERANCES, "threshold": 0.4},
        {"id": "semantic", "use": "semantic", "utterances": UTTERANCES, "threshold": 0.15},
        {"id": "llm", "use": "llm"},
    ]
    model = scripted(output({"choice": "shipping", "confidence": 0.8}))
    decision, stages = await routed(cascade, message, model=model)
    assert (decision.choice, decision.stage) == (choice, cascade[asked - 1]["id"])
    assert [event.details["stage"] for event in stages] == [
        stage["id"] for stage in cascade[:asked]
    ]
    assert len(model.requests) == (asked == 4)


@pytest.mark.parametrize("use", ["lexical", "semantic"])
async def test_only_the_options_on_offer_are_chosen(use):
    stage = {"use": use, "utterances": UTTERANCES}
    assert (await routed([stage], "Where is my parcel?"))[0].confidence == 1
    decision, _ = await routed([stage], "where is my parcel", options=["billing"])
    assert (decision.kind, decision.choice) == ("probabilistic", "billing")
    assert (await routed([stage], " ?! "))[0].kind == "default"


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        (text("Billing."), "billing"),
        (text('```json\n{"choice": "billing", "confidence": 0.9}\n```'), "billing"),
        (output({"choice": "billing", "confidence": 0.2}), "other"),
        (output({"choice": "billing", "confidence": 90}), "other"),
        (output({"choice": "none_of_these", "confidence": 1}), "other"),
        (text("Not billing, I think"), "other"),
    ],
)
async def test_the_model_must_name_an_option(reply, choice):
    stage = {"use": "llm", "threshold": 0.5, "descriptions": {"billing": "Money matters"}}
    model = scripted(reply)
    assert (await routed([stage], 'say "billing"', model=model))[0].choice == choice
    system, user = model.requests[0].messages
    assert "- billing: Money matters" in system.content
    assert json.loads(user.content) == 'say "billing"'


def embedder(embed):
    made = hw.provider(port="Embedder", name="embedder")(type("Embedder", (), {"embed": embed}))
    return [hw.Plugin("own", "1.0.0", providers=[made])]


async def test_any_embedder_serves_and_the_examples_are_embedded_once():
    batches = []

    async def embed(self, texts):
        batches.append(len(texts))
        return [[3.0, 0.0] if "charge" in text else [0.0, 3.0] for text in texts]

    stage = {"use": "semantic", "utterances": UTTERANCES, "encoder": {"use": "own.embedder"}}
    spec = {"routing": {"triage": {"cascade": [stage]}}}
    async with harness_for_test(spec, plugins=embedder(embed)) as harness, harness.session() as s:
        choices = [(await s.decide("triage", text=text)).choice for text in ("a charge", "a box")]
    assert (choices, batches) == (["billing", "shipping"], [6, 1, 1])


async def test_an_embedder_that_gives_nonsense_makes_its_stage_abstain():
    async def embed(self, texts):
        return [[float("nan")] for _ in texts]

    stage = {"use": "semantic", "utterances": UTTERANCES, "encoder": "own.embedder"}
    decision, (answer,) = await routed([stage], "a charge", plugins=embedder(embed))
    assert decision.kind == "default"
    assert answer.details["kind"] == "abstain"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("routes.json", json.dumps(UTTERANCES)),
        ("routes.yaml", "utterances:\n  billing: [my invoice]\n  shipping: [my parcel]\n"),
        (
            "routes.csv",
            "Text;Intent\nmy invoice;billing\nmy parcel;Shipping\nmy box;SHIPPING\nhello;\n",
        ),
    ],
)
async def test_examples_may_come_from_a_file(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-16")
    decision, _ = await routed([{"use": "lexical", "file": str(tmp_path / name)}], "lost parcels")
    assert decision.choice == "shipping"


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        ({"use": "lexical"}, "needs examples"),
        ({"use": "semantic", "file": "absent.yaml"}, "absent.yaml does not exist"),
        ({"use": "rules", "rules": [{"when": "txet == ''", "choice": "a"}]}, "Unknown variable"),
    ],
)
def test_mistakes_are_found_at_load(stage, cause):
    with pytest.raises(SpecError, match=cause):
        harness_for_test({"routing": {"triage": {"cascade": [stage]}}})
