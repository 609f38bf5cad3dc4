"""The whole approval loop on a real model, through each of the three APIs.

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
INSTRUCTIONS = "You are a refund desk. Use the refund tool once, then confirm."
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


def desk(models, paid, folder):
    def refund(order_id, usd):
        paid.append((order_id, usd))
        return "The refund was paid."

    (folder / "prompts").mkdir(exist_ok=True)
    (folder / "prompts" / "desk@1.md").write_text(INSTRUCTIONS)
    manifest = refund_manifest(description="Refund an order.", input_schema=SCHEMA)
    sections = {
        "models": models,
        "state": {"use": "sqlite", "path": "runs.db"},
        "approvals": {"on_reject": "continue"},
        # A tiny model may ramble on until it is cut off.
        "tasks": {"refund": {"prompt": "desk@1", "tools": ["refund"], "allow_truncated": True}},
    }
    return harness_of(sections, manifests=[manifest], handlers={"refund": refund}, base_dir=folder)


def answer(harness, run, decision):
    return harness.approve(run.run_id, run.approval.approval_id, decision, approver=FINANCE)


async def test_a_refund_waits_survives_a_restart_and_is_paid_once(models, tmp_path):
    paid = []
    async with desk(models, paid, tmp_path) as harness:
        waiting = await harness.run("refund", REQUEST)
    assert (waiting.status, paid) == ("awaiting_approval", []), waiting.error
    assert waiting.approval.call.arguments == {"order_id": "A1042", "usd": 250}
    async with desk(models, paid, tmp_path) as harness:
        result = await answer(harness, waiting, "approve")
        # A tiny model sometimes asks for the same refund again, which a person would turn down.
        while result.approval is not None:
            result = await answer(harness, result, "reject")
    assert (result.status, paid) == ("completed", [("A1042", 250)]), result.error
    assert result.usage.input_tokens > waiting.usage.input_tokens > 0


async def test_an_answer_can_be_streamed(models):
    messages = [hw.Message.user("Say hello.")]
    async with harness_of({"models": models}) as harness, harness.session() as session:
        text = await session.generate(
            messages=messages, stream=True, max_tokens=12, allow_truncated=True
        )
    assert text.strip()
