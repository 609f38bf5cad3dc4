import json

from harnessweaver.spec import spec_from_mapping
from harnessweaver.testing import harness_for_test, scripted, tool_call

MANIFEST = """
apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: python}
spec: {transport: code, code_arg: source, limits: {timeout: 200ms}}
"""


async def test_a_model_sees_its_codes_value_or_error(tmp_path):
    (tmp_path / "python.yaml").write_text(MANIFEST)
    spec = {"tools": {"manifests": ["python.yaml"]}, "tasks": {"t": {"tools": ["python"]}}}
    calls = [
        tool_call("python", source="print('hi')\nsum(prices)", prices=[2, 3]),
        tool_call("python", source="while True:\n    pass"),
        tool_call("python", source=7),
    ]
    model = scripted(calls, "Done")
    async with harness_for_test(spec_from_mapping(spec, base_dir=tmp_path), model=model) as harness:
        assert (await harness.run("t", "go")).ok
    summed, endless, no_code = (json.loads(m.content) for m in model.requests[-1].messages[-3:])
    assert summed == {"value": 5, "stdout": "hi\n", "error": None}
    assert endless["error"].startswith("TimeoutError")
    assert "needs its code as text" in no_code["message"]
