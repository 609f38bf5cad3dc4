"""Answers recorded from real servers come through the door, and the SDKs read them."""

import json
from pathlib import Path

import pytest

from tests.support.modeldesk import APPS, Agent
from tests.support.modelserver import Raw

DATA = Path(__file__).parents[5] / "shared" / "data"
RECORDED = sorted([*DATA.glob("wire/*.json"), *DATA.glob("responses/*.json")])
ABSENT = pytest.param(None, marks=pytest.mark.skip(reason="../shared/data is absent"))


@pytest.mark.optional
@pytest.mark.parametrize("path", RECORDED or [ABSENT], ids=lambda p: p and p.stem)
def test_recorded_answer(desk, upstream, path):
    case = json.loads(path.read_text())
    upstream.script(Raw(case["body"], case["status"], case["content_type"]))
    vendor = "responses" if case["api"] == "openai-responses" else case["api"].partition("-")[0]
    client = Agent(desk, vendor, stream=case["stream"], app=f"lax-{APPS[vendor]}")
    expect = case["expect"]
    calls = [(call["name"], call["arguments"]) for call in expect["tool_calls"]]
    if expect["error"] or "refusal" in path.stem:
        with pytest.raises(client.sdk.APIError):
            client.ask("Hi")
        return
    said = client.ask("Hi", tools={name for name, _ in calls})
    assert (said.text, said.calls) == (expect["text"], calls)
    if not case["stream"]:
        fields = {key for key, value in json.loads(case["body"]).items() if value is not None}
        assert fields - {"instructions"} <= said.body.keys()
