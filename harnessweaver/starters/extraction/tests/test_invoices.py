import asyncio
from pathlib import Path

from harnessweaver.testing import harness_for_test, output, scripted

SPEC = Path(__file__).parents[1] / "harness.yaml"
INVOICE = {"vendor": "Acme", "number": "INV-1", "total": 99.5, "currency": "USD"}


def extract(text, model):
    return asyncio.run(harness_for_test(SPEC, model=model).run("extract", text))


def test_a_wrong_answer_is_repaired():
    model = scripted(output(INVOICE | {"total": -1}), output(INVOICE))
    assert extract("Acme, INV-1, $99.50", model).output == INVOICE
    assert "above zero" in model.requests[1].messages[-1].content


def test_an_answer_that_stays_wrong_goes_to_a_person():
    assert extract("Acme, INV-1, $99.50", scripted("No idea.")).status == "escalated"


def test_the_model_never_sees_an_email_address():
    model = scripted(output(INVOICE))
    extract("Acme, INV-1, $99.50. Questions to billing@example.com", model)
    assert model.requests[0].messages[-1].content.endswith("[EMAIL]")
