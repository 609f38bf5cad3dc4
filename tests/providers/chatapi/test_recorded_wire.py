"""Answers recorded from real servers, where the shared data set lies beside the repository."""

import json
from pathlib import Path

import pytest

from harnessweaver.errors import ProviderError
from tests.support.modelserver import Raw
from tests.support.vendors import ask, calls_of

WIRE = Path(__file__).parents[4] / "shared" / "data" / "wire"
ABSENT = pytest.param(None, marks=pytest.mark.skip(reason="../shared/data/wire is absent"))


@pytest.mark.parametrize(
    "path", sorted(WIRE.glob("*.json")) or [ABSENT], ids=lambda p: p and p.stem
)
async def test_recorded_answer(server, path):
    case = json.loads(path.read_text())
    server.script(Raw(case["body"], case["status"], case["content_type"]))
    answer, expect = (
        ask(server, case["api"].partition("-")[0], stream=case["stream"]),
        case["expect"],
    )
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
    assert response.usage.output_tokens == expect["output_tokens"]
    assert (response.finish_reason == "refusal") == ("refusal" in path.stem)
    has_reasoning = "reasoning" in path.stem or path.stem.startswith(("gemini", "ollama"))
    assert bool(response.extensions) == has_reasoning
