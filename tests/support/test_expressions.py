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
        ("args.note.matches(args.note + '(')", None),
        ("args.tags.lowerAscii() == 'ab'", None),
        ("sets.contains(args.note, ['U'])", None),
        ("duration('1h ' + '30m') == duration('1h')", None),
        ("string(b'\\xff') != ''", None),
        ("[{}, {'a': 1}].exists(x, x.a == 2)", None),
        ("[{}, {'a': 1}].all(x, x.a == 1)", None),
        ("args.note.exists(x, true)", None),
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
        ("args.note.matches('(?=a)')", "is not an RE2 pattern"),
        ("timestamp(args.at).getHours('Berlin') > 1", "'Berlin' is not a time zone"),
        ("duration('1d') > duration('1h')", "a day is '24h'"),
        ("timestamp(args.at) > timestamp('2026-01-05')", "is not a timestamp"),
        ("duration('1h') + timestamp(args.at) > timestamp(0)", "Put the timestamp first"),
        ("abs(args.usd) > 1", "Unknown function 'abs'. Write math.abs"),
        ("args.usd.round() > 1", "Write math.round"),
        ("startsWith(args.note, 'a')", r"is written as x.startsWith\(x\)"),
        ("args.usd.int() > 1", r"is written as int\(x\)"),
        ("args.note.size(1) > 1", "size can't be called like this"),
        ("args.note.lowerAscii(1) == ''", "lowerAscii can't be called like this"),
        ("Order{id: 1} == args.order", "no message types"),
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


LATE = "timestamp('2026-01-01T00:30:15.123+02:00')"


@pytest.mark.parametrize(
    "source",
    [
        f"{LATE}.getHours() == 22 && {LATE}.getFullYear() == 2025 && {LATE}.getMonth() == 11",
        f"{LATE}.getDate() == 31 && {LATE}.getDayOfMonth() == 30 && {LATE}.getDayOfYear() == 364",
        f"{LATE}.getDayOfWeek() == 3 && {LATE}.getDayOfWeek('+05:30') == 4",
        f"{LATE}.getHours('Europe/Berlin') == 23 && {LATE}.getMinutes('-00:30') == 0",
        f"{LATE}.getSeconds('UTC') == 15 && {LATE}.getMilliseconds() == 123",
        "timestamp('2026-07-01T10:00:00Z').getHours('Europe/Berlin') == 12",
        "duration('90m').getHours() == 1 && duration('-90m').getMinutes() == -90",
        "duration('61.234s').getSeconds() == 61 && duration('1.234s').getMilliseconds() == 234",
        "duration('1ns') > duration('0') && duration(duration('1h30m')) == duration('1.5h')",
        f"int({LATE}) == 1767220215 && timestamp(60) == timestamp('1970-01-01T00:01:00Z')",
        "size('é') == 1 && 'é😀'.size() == 2 && size(b'é') == 2 && size({'a': 1}) == 1",
        "matches(args.note, '^UR') && args.note.matches('(?i)gent') && !matches('a', 'b')",
        r"'-'.matches(r'[\w-.]') && !'٣'.matches(r'\d') && 'a.b'.matches(r'\Qa.b\E')",
        "string(true) == 'true' && string(args.usd) == '250' && string(0.5) == '0.5'",
        f"string({LATE}) == '2025-12-31T22:30:15.123Z'",
        "string(timestamp(0)) == '1970-01-01T00:00:00Z'",
        "string(duration('90m')) == '5400s' && string(duration('-1.5s')) == '-1.5s'",
        "[1, true, 1.0].distinct() == [1, true] && ![true].contains(1) && args.tags.contains('a')",
        "!sets.intersects([0], [false]) && base64.decode('YQ') == b'a'",
        "[{}, {'a': 1}].exists(x, x.a == 1) && ![{}, {'a': 1}].all(x, x.a == 2)",
        "[1, 2].map(n, [{}, {'a': 250}].exists(x, x.a * n >= args.usd)) == [true, true]",
        "[[{}], [{}, {'a': 'é'}]].exists(xs, xs.exists(x, size(x.a) == 1 // a comment\n))",
        "[int, double].exists(kind, type(args.usd) == kind) && type('') == string",
        "optional.of(1).orValue(2) == 1 && !optional.none().hasValue() && 1 in (([1]))",
        r"""size('size(') == 5 && size(r'\') == 1 && size("\"(") == 2 // size(""",
        "size('''it's (''') == 6 && {'size': 2}.size == 2",
    ],
)
def test_functions_mean_what_the_language_defines(source):
    assert Expression(source, ["args"]).evaluate({"args": ARGS}) is True


def test_a_function_that_fails_logs_no_value(caplog):
    assert Expression("bool(args.note)", ["args"]).evaluate({"args": ARGS}) is None
    assert "bool" in caplog.text
    assert ARGS["note"] not in caplog.text
