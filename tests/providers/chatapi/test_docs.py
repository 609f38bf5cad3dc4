"""The examples in the pages on models, existing agents and telemetry."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from harnessweaver.spec import spec_from_mapping
from harnessweaver.support.yamlfiles import parse_yaml
from tests.support.modelserver import Says

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture
def run_example(server, tmp_path, monkeypatch, capsys):
    page = (DOCS / "existing-agents.md").read_text()
    for name, text in re.findall(r'```\w+ title="(.+?)"\n(.*?)```', page, flags=re.DOTALL):
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.base_url("openai"))
    monkeypatch.setenv("OPENAI_API_KEY", "test")

    def run(name):
        runpy.run_path(name)
        return capsys.readouterr().out.splitlines()

    yield run
    sys.modules.pop("desk_agent", None)


def test_instrument(server, run_example):
    server.script(Says("Dear bob@example.com"))
    assert run_example("instrumented.py") == ["Dear [EMAIL]"]
    assert server.requests[0].body["input"][0]["content"] == "Write to [EMAIL]"


def test_as_task(server, run_example):
    server.script(Says(calls=[("refund", {"usd": 250})]), Says("Done."))
    assert run_example("as_task.py") == ["awaiting_approval", "Paying 250.00", "Done."]


def test_wrap(server, run_example):
    server.script(Says(calls=[("refund", {"usd": 20})]), Says("Done."))
    assert run_example("wrapped.py") == ["Paying 20.00", "Done."]


@pytest.mark.parametrize(
    "page", ["models.md", "azure.md", "bedrock.md", "vertex.md", "telemetry.md"]
)
def test_spec_examples_load(page):
    examples = re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), flags=re.DOTALL)
    examples = [text.removeprefix("kind: Profile\n").partition("locks:")[0] for text in examples]
    head = "apiVersion: harnessweaver/v1\nkind: Harness\nmetadata: {name: desk}\n"
    names = {spec_from_mapping(parse_yaml(head + text, page).value).name for text in examples}
    assert names == {"desk"}
