"""The examples in docs/spec.md and docs/plugins.md, run as they are printed."""

from datetime import timedelta

import harnessweaver as hw
from harnessweaver.spec.jsonschemas import json_schema
from harnessweaver.spec.model import sections as model
from harnessweaver.support.schemas import Schema
from harnessweaver.support.yamlfiles import read_yaml
from tests.support.specfiles import DOCS, write_examples


async def test_the_spec_page_s_app_runs(tmp_path):
    path = write_examples("spec.md", tmp_path)
    assert hw.load_spec(path).level.level == "L3"
    async with hw.load(path, env="dev") as harness:
        result = await harness.run("answer", {"subject": "A parcel"}, budget={"max_model_calls": 1})
    assert result.output == "Thanks for writing."
    for file in tmp_path.rglob("*.yaml"):
        kind = "profile" if file.parent.name == "profiles" else "harness"
        assert Schema(json_schema(kind)).errors(read_yaml(file).value) == []


def test_the_spec_page_lists_every_key():
    page = (DOCS / "spec.md").read_text("utf-8")
    # The models page describes a price's keys.
    sections = [
        each
        for each in vars(model).values()
        if isinstance(each, type) and each.__module__ == model.__name__
        if each not in (model.Price, model.HarnessSpec)
    ]
    keys = {key for section in sections for key in section.model_fields}
    assert {key for key in keys if f"`{key}`" not in page} == set()


async def test_the_plugin_page_s_plugin_runs(tmp_path):
    clock = hw.FakeClock()
    async with hw.load(write_examples("plugins.md", tmp_path), clock=clock) as harness:
        assert (await harness.run("answer", "When?")).output == "We open at nine."
        banned = await harness.run("answer", "This is Confidential")
        clock.advance(timedelta(days=5))
        weekend = await harness.run("answer", "When?")
    assert [run.error.details["code"] for run in (banned, weekend)] == ["guard_blocked", "closed"]
