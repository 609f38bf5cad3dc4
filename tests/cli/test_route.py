import json

import pytest

from tests.support.commands import run_cli

SPEC = """
routing:
  triage:
    options: [billing, shipping, other]
    default: other
    cascade:
      - {use: rules, rules: [{when: "text.contains('VAT')", choice: billing}]}
      - id: words
        use: lexical
        utterances:
          billing: [I was charged twice, send me my invoice]
          shipping: [where is my parcel, the delivery is late]
      - {id: model, use: llm}
models: {provider: scripted, replies: [{text: shipping}]}
"""
LABELS = """Text;Label
charged twice again;Billing
my VAT number;billing
the parcel is late;shipping
invoice for the late delivery of a parcel;billing
what is the capital of Peru;
is it raining;other
"""


@pytest.fixture
def tune(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "harness.yaml").write_text(SPEC)

    def run(*arguments, labels=LABELS):
        (tmp_path / "labels.csv").write_text(labels, encoding="utf-16")
        result = run_cli("route", "tune", "labels.csv", *arguments)
        return result.exit_code, result.output

    return run


def test_the_threshold_shuts_out_what_is_out_of_scope(tune):
    code, printed = tune("--json")
    report = json.loads(printed)
    assert (code, report["stage"], report["accuracy"]) == (0, "words", 5 / 6)
    assert (report["current"]["out_of_scope_accuracy"], report["out_of_scope_accuracy"]) == (0, 1)
    assert 0 < report["threshold"] < 1
    (confusion,) = report["confusions"]
    assert (confusion["expected"], confusion["chosen"], confusion["line"]) == (
        "billing",
        "shipping",
        5,
    )


def test_the_report_says_what_to_set_and_where(tune):
    _, printed = tune()
    assert "line 5: 'invoice for the late delivery of a parcel'" in printed
    assert "on routing.triage.cascade[words] (harness.yaml:8)" in printed


def test_a_later_stage_gets_only_what_the_earlier_ones_pass_on(tune):
    _, printed = tune("--stage", "model", "--json", labels="text,label\nzzz,shipping\nVAT,billing")
    assert json.loads(printed)["accuracy"] == 1


@pytest.mark.parametrize(
    ("arguments", "labels", "cause"),
    [
        ((), "text,label\nhi,biling", "labels.csv:2: 'biling' is not one of the router's options"),
        ((), "text,label\n,billing", "labels.csv:2: this row has a label but no text"),
        (("--router", "nope"), LABELS, "--router: triage"),
        (("--stage", "nope"), LABELS, "no stage 'nope'"),
    ],
)
def test_bad_input_gets_its_cause(tune, arguments, labels, cause):
    code, printed = tune(*arguments, labels=labels)
    assert code == 2
    assert cause in printed
