import asyncio
from pathlib import Path

import harnessweaver as hw
from harnessweaver.testing import harness_for_test

SPEC = Path(__file__).parents[1] / "harness.yaml"


def ask(question, role="support"):
    principal = hw.Principal(id="someone", roles=(role,))
    return asyncio.run(
        harness_for_test(SPEC).run("ask", {"question": question}, principal=principal)
    )


def test_an_answer_cites_its_source():
    assert "[refund-times]" in ask("How long does a refund take?").output


def test_two_roles_get_different_sources():
    support, finance = (
        ask("What are the refund limits?", role).output for role in ("support", "finance")
    )
    assert ("[support-limits]" in support, "[finance-limits]" in support) == (True, False)
    assert ("[support-limits]" in finance, "[finance-limits]" in finance) == (False, True)


def test_a_complaint_goes_to_a_person():
    assert ask("I want to speak to a manager about a complaint").status == "escalated"
