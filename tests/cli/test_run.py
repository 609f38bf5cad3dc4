import json

import pytest

from tests.support.commands import run_cli
from tests.support.payapp import write_pay_app


@pytest.fixture(autouse=True)
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_pay_app(tmp_path)


def test_only_the_output_goes_to_standard_output():
    done = run_cli("run", "answer", "Hello")
    assert (done.exit_code, done.stdout) == (0, "All done.\n")
    assert "completed" in done.stderr


def test_without_a_terminal_a_held_call_waits(app):
    done = run_cli("run", "answer", "refund me", "--json")
    assert (done.exit_code, json.loads(done.stdout)["status"]) == (1, "awaiting_approval")
    assert "--inbox" in done.stderr
    assert not (app / "ledger").exists()


@pytest.mark.parametrize(
    ("typed", "paid", "said"),
    [
        ("approve\n", "250\n", "completed"),
        ('edit\nfifty\nedit\n{"usd": "x"}\nedit\n{"usd": 50}\n', "50\n", "Write a JSON object"),
        ('edit\n{"usd": 5000}\nreject\nToo much\n', None, "approval_rejected"),
        ("later\n", None, "Waiting on"),
        ("", None, "Aborted"),
    ],
)
def test_a_request_is_answered_at_the_terminal(app, typed, paid, said):
    done = run_cli("run", "answer", "refund me", "--ask", input=typed)
    ledger = app / "ledger"
    assert (ledger.read_text() if ledger.exists() else None) == paid
    assert done.exit_code == (0 if paid else 1)
    assert '"usd": 250' in done.stderr
    assert said in done.stderr


def test_a_question_is_answered_at_the_terminal_and_a_sleep_is_left_alone(app):
    (app / "curious.py").write_text(
        "async def handler(s, text):\n"
        "    await s.tool('pay', usd=await s.ask('How much?', int))\n"
        "    await s.sleep('1d')\n"
    )
    with (app / "harness.yaml").open("a") as spec:
        spec.write("  tip: {runner: {use: session, handler: 'curious:handler'}, tools: [pay]}\n")
    done = run_cli("run", "tip", "go", "--ask", input="seven\n7\n")
    assert (app / "ledger").read_text() == "7\n"
    assert "Sleeping until" in done.stderr


def test_a_possible_repeat_shows_both_calls_and_explains_its_answers(app):
    (app / "unsteady.py").write_text(
        "import itertools\n"
        "fees = itertools.count(20)\n"
        "async def handler(s, text):\n"
        "    await s.tool('pay', usd=min(next(fees), 21))\n"
        "    await s.tool('pay', usd=250)\n"
    )
    with (app / "harness.yaml").open("a") as spec:
        spec.write("  fee: {runner: {use: session, handler: 'unsteady:handler'}, tools: [pay]}\n")
    done = run_cli("run", "fee", "go", "--ask", input="approve\nstop\nSame fee\n")
    assert 'Earlier call: pay {\n  "usd": 20\n}\nNew call: pay {\n  "usd": 21' in done.stderr
    assert "continue: the earlier call stands" in done.stderr
    assert (done.exit_code, (app / "ledger").read_text()) == (1, "20\n")


def test_one_person_cannot_fill_a_quorum_of_two(app):
    with (app / "harness.yaml").open("a") as spec:
        spec.write("approvals: {quorum: 2}\n")
    done = run_cli("run", "answer", "refund me", "--ask", input="approve\napprove\n")
    assert done.exit_code == 1
    assert not (app / "ledger").exists()


def test_a_blocked_run_names_its_cause_and_rule():
    done = run_cli("run", "answer", "--input", "refund me", "--role", "intern")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "policy_denied" in done.stderr
    assert "harness.yaml:12" in done.stderr


def test_structured_input_is_read_from_a_file_or_standard_input(app):
    data = '{"order": "É1"}\r\n'.encode("utf-16")
    (app / "input.json").write_bytes(data)
    assert run_cli("run", "typed", "-f", "input.json").exit_code == 0
    assert run_cli("run", "typed", "-", input=data).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["typed", "{order: 1}"], "is not JSON"),
        (["typed", "{}"], "order"),
        (["typed", '{"order": NaN}'], "NaN is not a number"),
        (["anser", "Hello"], "answer"),
        (["answer", "a", "--input", "b"], "Give the input once"),
        (["answer", "-f", "missing.txt"], "missing.txt does not exist"),
    ],
)
def test_bad_input_exits_2_with_the_cause(arguments, said):
    done = run_cli("run", *arguments)
    assert done.exit_code == 2
    assert said in done.stderr


def test_an_answer_is_printed_even_if_the_outputs_encoding_lacks_its_characters(tmp_path):
    spec = tmp_path / "chinese.yaml"
    spec.write_text("models: {provider: scripted, replies: [é 好]}\ntasks: {a: {}}", "utf-8")
    assert run_cli("run", "a", "Hello", "-s", spec, charset="cp1252").stdout == "é \\u597d\n"


def test_a_thread_outlives_the_command_or_is_refused(app):
    assert "state.use" in run_cli("run", "answer", "Hello", "--thread", "a").stderr
    (app / "harness.kept.yaml").write_text("state: {use: sqlite}")
    kept = ("--thread", "a", "--env", "kept")
    waiting = json.loads(run_cli("run", "answer", "refund me", "--json", *kept).stdout)
    assert f"behind {waiting['run_id']}" in run_cli("run", "answer", "Hello", *kept).stderr
    assert run_cli("run", "answer", "Hello", "--end-user", "bob", *kept).exit_code == 0
