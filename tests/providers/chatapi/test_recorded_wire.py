"""Answers recorded from real servers, where the shared data set lies beside the repository."""

import json
from pathlib import Path

import pytest

from harnessweaver.errors import ProviderError
from tests.support.modelserver import Raw
from tests.support.vendors import ask, calls_of

DATA = Path(__file__).parents[4] / "shared" / "data"
RECORDED = sorted([*DATA.glob("wire/*.json"), *DATA.glob("responses/*.json")])
ABSENT = pytest.param(None, marks=pytest.mark.skip(reason="../shared/data is absent"))


@pytest.mark.parametrize("path", RECORDED or [ABSENT], ids=lambda p: p and p.stem)
async def test_recorded_answer(server, path):
    case = json.loads(path.read_text())
    server.script(Raw(case["body"], case["status"], case["content_type"]))
    vendor = "responses" if case["api"] == "openai-responses" else case["api"].partition("-")[0]
    answer, expect = ask(server, vendor, stream=case["stream"]), case["expect"]
    if expect["error"]:
        with pytest.raises(ProviderError) as raised:
            await answer
        assert raised.value.retryable == (case["status"] == 429)
        return
    response = await answer
    assert response.text == expect["text"]
    assert calls_of(response) == [
        (call["name"], call["arguments"]) for call in expect["tool_calls"]
    ]
    assert all(call.id for call in response.tool_calls)
    assert response.usage.input_tokens == expect["input_tokens"]
    # Gemini counts its reasoning in the total alone, and the label leaves that out.
    total = json.loads(case["body"])["usage"]["total_tokens"] if "gemini" in path.stem else None
    assert response.usage.total_tokens == (
        total or expect["input_tokens"] + expect["output_tokens"]
    )
    assert (response.finish_reason == "refusal") == ("refusal" in path.stem)
    has_reasoning = "reasoning" in path.stem or path.stem.startswith(("gemini", "ollama"))
    if vendor == "responses":
        layout = response.extensions["openai_responses"]["layout"]
        reasoning = [item for item in layout if item["type"] == "reasoning"]
        assert bool(reasoning) == (has_reasoning or "deepseek" in path.stem)
    else:
        assert bool(response.extensions) == has_reasoning
