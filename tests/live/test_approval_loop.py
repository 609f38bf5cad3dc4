"""The whole approval loop on a real model, through both vendors' APIs.

The prompts suit a very small model: one tool, temperature 0, and a plain request.
"""

import os

import pytest

import harnessweaver as hw
from tests.support.modelserver import PROVIDERS, VENDORS
from tests.support.vendors import FINANCE, harness_of, refund_manifest

pytestmark = pytest.mark.live

SCHEMA = {
    "type": "object",
    "properties": {"order_id": {"type": "string"}, "usd": {"type": "number"}},
    "required": ["order_id", "usd"],
}
REQUEST = "Refund 250 dollars for order A1042."


@pytest.fixture(params=VENDORS)
def models(request, monkeypatch):
    variable = f"HARNESSWEAVER_LIVE_{request.param.upper()}_URL"
    if not os.environ.get(variable) or not os.environ.get("HARNESSWEAVER_LIVE_MODEL"):
        pytest.skip(
            f"No live model: set {variable} to a server's address, HARNESSWEAVER_LIVE_MODEL to a "
            "model's name and HARNESSWEAVER_LIVE_KEY to its key (see docs/models.md)."
        )
    monkeypatch.delenv("HARNESSWEAVER_TEST_MODE", raising=False)
    monkeypatch.setenv("HARNESSWEAVER_LIVE_KEY", os.environ.get("HARNESSWEAVER_LIVE_KEY") or "none")
    return {
        "provider": PROVIDERS[request.param],
        "base_url": os.environ[variable],
        "api_key_env": "HARNESSWEAVER_LIVE_KEY",
        "default": os.environ["HARNESSWEAVER_LIVE_MODEL"],
        "temperature": 0,
        "max_tokens": 100,
    }


def desk(models, paid, **sections):
    def refund(order_id, usd):
        paid.append((order_id, usd))
        return "The refund was paid."

    manifest = refund_manifest(description="Refund an order.", input_schema=SCHEMA)
    sections |= {"models": models, "tasks": {"refund": {"tools": ["refund"]}}}
    return harness_of(sections, manifests=[manifest], handlers={"refund": refund})


async def test_a_refund_waits_survives_a_restart_and_is_paid_once(models, tmp_path):
    paid, state = [], {"use": "sqlite", "path": str(tmp_path / "runs.db")}
    async with desk(models, paid, state=state) as harness:
        waiting = await harness.run("refund", REQUEST)
    assert (waiting.status, paid) == ("awaiting_approval", []), waiting.error
    assert waiting.approval.call.arguments == {"order_id": "A1042", "usd": 250}
    async with desk(models, paid, state=state) as harness:
        result = await harness.approve(
            waiting.run_id, waiting.approval.approval_id, approver=FINANCE
        )
    assert (result.status, paid) == ("completed", [("A1042", 250)]), result.error
    assert result.usage.input_tokens > waiting.usage.input_tokens > 0


async def test_an_answer_can_be_streamed(models):
    async with desk(models, []) as harness, harness.session() as session:
        text = await session.generate(
            messages=[hw.Message.user("Say hello.")], stream=True, max_tokens=12
        )
    assert text.strip()
