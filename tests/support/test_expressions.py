import pytest

from harnessweaver.errors import ExpressionError
from harnessweaver.support.expressions import Expression

ARGS = {"usd": 250, "rate": 0.5, "note": "URGENT", "tags": ["a", "b"]}


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("args.usd > 100.5", True),
        ("args.rate > 1", False),
        ("args.tags.exists(tag, tag == 'b')", True),
        ("has(args.absent) && args.absent > 1", False),
        ("args.note.lowerAscii().contains('urgent')", True),
        ("math.greatest([1, args.usd]) == 250", True),
        ("type(args.usd) == int", True),
        ("args.note == '2 * 1.5 and other'", False),
        ("args.absent > 1", None),
        ("args.note > 1", None),
        ("args.usd", None),
        ("args.usd / 0 == 1", None),
        ("args.note.matches('(')", None),
    ],
)
def test_a_condition_is_true_false_or_cannot_be_evaluated(source, result):
    assert Expression(source, ["args"]).evaluate({"args": ARGS}) is result


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("arg.usd > 1", "Unknown variable 'arg'. Did you mean 'args'"),
        ("args.usd >", "not a valid CEL expression at column"),
        ("args.a and args.b", "Write &&"),
        ("args.note.startswith('a')", "Did you mean 'startsWith'"),
        ("args.usd > 5 * 1.5", "doesn't mix whole numbers and decimals"),
        ("", "not a valid CEL expression"),
        pytest.param("args" + ".a" * 4000, "too long", id="long"),
    ],
)
def test_mistakes_are_found_by_compiling(source, message):
    with pytest.raises(ExpressionError, match=message):
        Expression(source, ["args"])


def test_an_odd_value_neither_crashes_nor_hides_the_others():
    condition = Expression("args.usd > 100", ["args"])
    deep = []
    for _ in range(50_000):
        deep = [deep]
    assert condition.evaluate({"args": {"usd": 250, "note": "\ud800"}}) is True
    assert condition.evaluate({"args": {"usd": 250, "deep": deep}}) is True
    assert condition.evaluate({"args": {"usd": deep}}) is None
    assert condition.evaluate({"args": {"usd": 10**30}}) is not False


@pytest.mark.parametrize(
    "source",
    [
        "args.usd == 5 && size(args) == 2",
        "args.usd == 5 && args.size() == 2",
        "args.usd == 5 && args['to'] == 'x'",
        "args.usd == 5 && 'to' in args",
        "args.usd == 5 && args\n.to == 'x'",
        "args.exists(key, key == 'to') && args.usd == 5",
        "args.usd in (args.to == 'x' ? [5] : [])",
        "args.usd == 5 // the payee's name\n && args.to == 'x'",
        "has(args.to) && !has(args.other)",
    ],
)
def test_a_variable_is_whole_however_it_is_used(source):
    assert Expression(source, ["args"]).evaluate({"args": {"usd": 5, "to": "x"}}) is True
