"""A plugin in a package of its own: built into a wheel, installed, and used part by part."""

import shutil
import subprocess
import sys
import zipfile

import pytest

import harnessweaver as hw
from harnessweaver.errors import RunBlocked
from harnessweaver.plugins.registry import Registry
from tests.support.specfiles import write_files

PROJECT = {
    "pyproject.toml": """
        [project]
        name = "parrot"
        version = "1.0.0"
        entry-points."harnessweaver.plugins" = {parrot = "parrot:plugin"}
        """,
    "parrot/__init__.py": """
        import harnessweaver as hw

        @hw.provider(port="ModelProvider", name="model")
        class Model:
            async def generate(self, request, env):
                return hw.ModelResponse(text=request.messages[-1].content.upper())

        @hw.decider("longest")
        async def longest(request):
            return hw.Decision.exact(max(request.options, key=len))

        @hw.middleware(hooks=["model.before"], fail_mode="closed")
        async def no_crackers(event, env):
            if "cracker" in event.request.messages[-1].content:
                return hw.Block("No crackers", code="crackers")

        @hw.runner("routed", reaches=["route.decide", "model.before", "model.after"])
        class Routed:
            async def execute(self, ctx, input, resume):
                desk = await ctx.decide(hw.DecisionRequest(router="desk", options=["it", "sales"]))
                message = hw.Message.user(f"{desk.choice}: {input}")
                return (await ctx.generate(hw.ModelRequest(messages=[message]))).text

        class Client: ...

        @hw.adapter("client", wraps=["parrot.Client"], reaches=["model.before", "model.after"])
        class Adapter:
            def bind(self, target, binding):
                async def say(text):
                    request = hw.ModelRequest(messages=[hw.Message.user(text)])
                    return (await binding.generate(request, Model())).text
                return say

        plugin = hw.Plugin(
            "parrot", "1.0.0", providers=(Model, longest), middleware=(no_crackers,),
            runners=(Routed,), adapters=(Adapter,), profiles={"house": "house.yaml"},
            templates={"desk": "desk"},
        )
        """,
    "parrot/house.yaml": "kind: Profile\nmiddleware: [parrot.no_crackers]",
    "parrot/desk/harness.yaml": """
        extends: ["profile://parrot.house"]
        models: {provider: parrot.model}
        routing: {desk: {options: [it, sales], default: it, cascade: [parrot.longest]}}
        tasks: {answer: {runner: parrot.routed}}
        """,
}


@pytest.fixture
def parrot(tmp_path, monkeypatch):
    project = write_files(tmp_path / "project", PROJECT)
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel"]
    subprocess.run(build, cwd=project, check=True, capture_output=True)
    with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    monkeypatch.syspath_prepend(tmp_path / "site")
    yield
    sys.modules.pop("parrot", None)


async def test_each_part_works(parrot, tmp_path):
    app = shutil.copytree(Registry().template("parrot.desk"), tmp_path / "app")
    async with hw.load(app / "harness.yaml") as harness:
        assert (await harness.run("answer", "hello")).output == "SALES: HELLO"
        assert (await harness.run("answer", "a cracker")).error.details["code"] == "crackers"
        say = harness.instrument(sys.modules["parrot"].Client())
        assert await say("hello") == "HELLO"
        with pytest.raises(RunBlocked):
            await say("a cracker")
