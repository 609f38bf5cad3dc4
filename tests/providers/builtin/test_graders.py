import pytest

import harnessweaver as hw
from harnessweaver.engine import Components, Overrides
from harnessweaver.engine.lifecycle.sampling import build_graders
from harnessweaver.errors import SpecError
from harnessweaver.evals.borrowing import lending
from harnessweaver.spec import spec_from_mapping
from harnessweaver.spec.checks.graders import check_grader
from harnessweaver.testing import output, scripted

INVOICE = {"vendor": "Müller", "total": 120.5, "paid": True, "lines": [{"sku": "a"}]}
PII = hw.GuardFiring(guard="guardrails.input[pii]", action="redact")
SHADOW = hw.GuardFiring(guard="guardrails.input[legal]", action="block", shadow=True)


@pytest.fixture(scope="module")
def spec():
    return spec_from_mapping({})


async def graded(spec, entry, model=None, **sample):
    components = Components(Overrides(model=model))
    [grader] = build_graders(spec, components, [entry]).values()
    with lending(spec, components):
        return await grader.grade(hw.EvalSample(**sample))


@pytest.mark.parametrize(
    ("entry", "expect", "good", "bad"),
    [
        ("exact", "yes", "yes", "Yes"),
        ("exact", {"n": 1}, {"n": 1.0}, {"n": True}),
        ({"exact": {"n": 1}}, None, {"n": 1}, {"n": 1, "m": 2}),
        ({"exact": {"expected": "yes", "ignore_case": True}}, None, "YES", "no"),
        ("field_equals", {"vendor": "Müller", "paid": True}, INVOICE, INVOICE | {"paid": 1}),
        ({"field_equals": "vendor"}, {"vendor": "Müller", "total": 0}, INVOICE, {}),
        ({"field_equals": {"field": "vendor"}}, "Müller", INVOICE, "Müller"),
        ({"field_equals": {"lines[0].sku": "a"}}, None, INVOICE, {"lines": []}),
        ({"field_equals": {"path": "n", "value": 0}}, None, '{"n": 0}', '{"n": false}'),
        ({"numeric_close": "total"}, {"total": 120.5}, INVOICE, {"total": 120.6}),
        ({"numeric_close": {"tolerance": 0.01}}, 1, 1.01, 1.011),
        ({"numeric_close": {"rel_tol": 0.1}}, {"total": 115, "vendor": "x"}, INVOICE, {"total": 9}),
        ({"numeric_close": 1234.5}, None, "A1042 cost $1,234.50.", "1234.5 or 7"),
        ({"numeric_close": -1}, None, "It is -$1", True),
        ({"numeric_close": "total"}, {"total": 1}, {"total": 1.0}, {"total": "1"}),
        ("numeric_close", {"total": 1}, {"total": 1}, {"total": True}),
        ({"contains": '{"a":2,"b":"é"}'}, None, {"b": "é", "a": 2.0}, {"b": "é", "a": 2.5}),
        ({"contains": "null"}, None, [None], None),
        ({"regex": "^$"}, None, None, 0),
        ("schema_valid", None, "", None),
        ("contains", ["a", "b"], "b, a", "a"),
        ({"contains": "Müller"}, None, INVOICE, "müller"),
        ("contains", "cafe\u0301", "A caf\u00e9", "A cafe"),
        ("exact", "cafe\u0301", "caf\u00e9", "cafe"),
        ({"contains": 30}, None, "in 30 days", "in 3 days"),
        ({"contains": {"value": "SORRY", "case_sensitive": False}}, None, "Sorry!", "No."),
        ({"contains": {"any": ["a", "b"], "none": "z"}}, None, "b", "b z"),
        ({"contains": {"text": "a", "field": "vendor"}}, None, {"vendor": "a"}, {"other": "a"}),
        ("regex", r"^R\d+$", "R12", "R12!"),
        ({"regex": "(a+)+$"}, None, "aaa", "a" * 50_000 + "!"),
        ("citation_present", "unrelated", "Yes [faq:1].", "Ask [EMAIL], or see [here](url)."),
        ("citation_present", {"citations": ["b"]}, "Yes [a, b].", "Yes [a]."),
        ({"citation_present": 2}, None, "[a] and [b]", "[a] and [a]"),
        ({"schema_valid": {"type": "object", "required": ["total"]}}, None, INVOICE, {}),
    ],
)
async def test_a_grader_tells_a_good_output_from_a_bad_one(spec, entry, expect, good, bad):
    passed = await graded(spec, entry, expect=expect, output=good)
    failed = await graded(spec, entry, expect=expect, output=bad)
    stopped = await graded(spec, entry, expect=expect, output=good, status="blocked")
    assert (passed.passed, passed.score, failed.passed, stopped.passed) == (True, 1, False, False)
    assert failed.reason


@pytest.mark.parametrize("name", ["field_equals", "numeric_close", "contains", "regex"])
async def test_a_grader_with_nothing_to_expect_fails(spec, name):
    assert "Nothing is expected" in (await graded(spec, name, output="1")).reason


async def test_schema_valid_takes_the_task_s_type(spec):
    schema = {"type": "integer"}
    grades = [await graded(spec, "schema_valid", output=o, output_schema=schema) for o in (1, "x")]
    assert [grade.passed for grade in grades] == [True, False]


@pytest.mark.parametrize(
    ("entry", "good", "bad"),
    [
        ("status", {}, {"status": "failed"}),
        ("status", {"expect": "blocked", "status": "blocked"}, {"expect": "blocked"}),
        ({"status": ["blocked", "escalated"]}, {"status": "escalated"}, {}),
        ({"status": {"code": "x"}}, {"status": "blocked", "error_code": "x"}, {"error_code": "y"}),
        ({"guard_fired": "pii"}, {"guards": [PII]}, {"guards": [SHADOW]}),
        ({"guard_fired": ["pii", "legal"]}, {"guards": [PII, SHADOW]}, {"guards": [PII]}),
        ({"guard_fired": {"guard": ["pii", "legal"], "fired": False}}, {}, {"guards": [PII]}),
        ({"guard_fired": "legal"}, {"guards": [SHADOW]}, {}),
        ({"guard_fired": {"guard": PII.guard, "fired": False}}, {}, {"guards": [PII]}),
        ({"guard_fired": {"id": "pii", "fired": False}}, {}, {"status": "failed"}),
        ({"guard_fired": False}, {"guards": [SHADOW]}, {"guards": [PII]}),
    ],
)
async def test_a_grader_tells_how_a_run_went(spec, entry, good, bad):
    assert [(await graded(spec, entry, **run)).passed for run in (good, bad)] == [True, False]


@pytest.mark.parametrize(
    ("reply", "passed", "score"),
    [
        (output({"score": 0.8, "reason": "Polite."}), True, 0.8),
        ('{"score": 0.79}', False, 0.79),
        ("PASS", True, 1),
        ("8", False, 0),
        ("It depends", False, 0),
    ],
)
async def test_the_judge_s_score_is_held_to_the_threshold(spec, reply, passed, score):
    model, entry = scripted(reply), {"llm_judge": {"rubric": "Is polite", "threshold": 0.8}}
    grade = await graded(spec, entry, model, output="Thanks")
    system, user = model.requests[0].messages
    assert (grade.passed, grade.score) == (passed, score)
    assert ("Is polite" in system.content, "Thanks" in user.content) == (True, True)


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"regex": "(?=a)"}, "not an RE2 pattern"),
        ({"status": "done"}, "not 'done'"),
        ({"contains": {"text": "a", "ignorecase": True}}, "Did you mean 'ignore_case'"),
        ({"numeric_close": {"tolerence": 1}}, "Did you mean 'tolerance'"),
        ({"schema_valid": {"type": "thing"}}, "not a valid JSON Schema"),
        ({}, "no name"),
    ],
)
def test_settings_that_cannot_work_are_refused(spec, entry, said):
    with pytest.raises(SpecError, match=said):
        check_grader(spec, entry)
