import asyncio

import pytest

from harnessweaver.errors import SpecError
from harnessweaver.testing import harness_for_test, output, scripted, tool_call
from tests.support.desk import Desk, cause, notes

TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


async def test_direct_sends_the_prompt_and_the_input(tmp_path):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts" / "answer@1.md").write_text("Help {name}.")
    (tmp_path / "harness.yaml").write_text("tasks: {answer: {prompt: answer@1}}")
    model = scripted("Hi.")
    await harness_for_test(tmp_path / "harness.yaml", model=model).run("answer", {"name": "Zoë"})
    system, user = model.requests[0].messages
    assert (system.role, system.content) == ("system", "Help Zoë.")
    assert (user.role, user.content) == ("user", '{"name": "Zo\\u00eb"}')


@pytest.mark.parametrize(
    ("on_failure", "status"), [("block", "blocked"), ("escalate", "escalated")]
)
async def test_direct_repairs_typed_output_as_often_as_allowed(on_failure, status):
    rules = [{"id": "sum", "when": "output.total < 0", "message": "Negative total"}]
    sections = {
        "tasks": {"refund": {"output": TOTAL}},
        "validation": {"max_repairs": 2, "on_failure": on_failure, "rules": rules},
    }
    desk = Desk("no JSON", output({"total": -1}), '```json\n{"total": 3}\n```', **sections)
    result = await desk.run()
    assert (result.output, len(notes(result, "repair"))) == ({"total": 3}, 2)
    assert "not accepted: Negative total" in desk.model.requests[2].messages[-1].content
    failed = await Desk("no JSON", **sections).run()
    assert (failed.status, cause(failed)) == (status, "validation_failed")


async def test_direct_takes_up_to_a_thousand_steps():
    def desk_with(steps):
        runner = {"use": "direct", "max_steps": steps}
        return Desk(tool_call("email"), tasks={"refund": {"tools": ["email"], "runner": runner}})

    desk = desk_with(1000)
    assert (cause(await desk.run()), len(desk.email.calls)) == ("max_steps", 1000)
    with pytest.raises(SpecError):
        desk_with(1001)


def workflow(*steps, **settings):
    runner = {"use": "workflow", "steps": list(steps), **settings}
    return Desk(tasks={"refund": {"runner": runner}})


async def test_workflow_runs_ready_steps_together():
    barrier = asyncio.Barrier(2)

    async def meet(s, inputs):
        await barrier.wait()
        return inputs["input"]

    async def gather(s, inputs):
        return inputs

    steps = [{"id": name, "handler": meet} for name in "ab"]
    desk = workflow({"id": "both", "handler": gather, "needs": ["a", "b"]}, *steps, output="both")
    assert (await desk.run("x")).output == {"input": "x", "a": "x", "b": "x"}


@pytest.mark.parametrize(
    ("on_reject", "status"),
    [("escalate", "escalated"), ("block", "blocked"), ("accept", "completed")],
)
async def test_workflow_repeats_a_step_with_feedback(on_reject, status):
    rounds = []

    async def draft(s, inputs):
        rounds.append((inputs.get("round"), inputs.get("feedback")))

    async def review(s, drafted):
        return "Shorter"

    step = {"id": "draft", "handler": draft, "evaluator": review, "max_rounds": 2}
    result = await workflow(step | {"on_reject": on_reject}).run()
    assert (result.status, rounds) == (status, [(None, None), (2, "Shorter")])
    assert cause(result) == (None if result.ok else "workflow_rejected")


async def test_workflow_starts_nothing_after_a_step_that_swallowed_its_wait():
    async def pay(s, inputs):
        try:
            return await s.tool("refund", usd=500)
        except Exception:
            return "assumed paid"

    async def tell(s, inputs):
        return await s.tool("email", about=inputs["pay"])

    desk = workflow(
        {"id": "pay", "handler": pay}, {"id": "tell", "handler": tell, "needs": ["pay"]}
    )
    waiting = await desk.run()
    assert desk.email.calls == []
    await desk.answer(waiting)
    assert desk.email.calls == [{"about": "paid"}]


@pytest.mark.parametrize(
    ("needs", "message"), [({"a": ["b"], "b": ["a"]}, "cycle"), ({"a": ["c"]}, "no step 'c'")]
)
def test_workflow_refuses_a_broken_graph_at_load(needs, message):
    async def step(s, inputs):
        return None

    with pytest.raises(SpecError, match=message):
        workflow(
            *({"id": name, "handler": step, "needs": wanted} for name, wanted in needs.items())
        )


async def test_a_validation_rule_that_cannot_be_evaluated_blocks_and_says_so():
    def desk(when):
        rule = {"id": "sum", "when": when, "message": "Negative total"}
        return Desk("Plain text.", validation={"rules": [rule]})

    result = await desk("output.total < 0").run()
    assert cause(result) == "validation_failed"
    assert "rule sum can't be evaluated" in result.error.message
    assert (await desk("task.name == 'invoice' && output.total < 0").run()).ok


@pytest.mark.parametrize("ending", ["refusal", "content_filter"])
async def test_an_answer_that_the_vendor_withheld_is_a_refusal(ending):
    assert cause(await Desk({"finish_reason": ending}).run()) == "model_refusal"


@pytest.mark.parametrize(
    ("declared", "layer", "status"),
    [("str", "app", "completed"), ("str", "org", "blocked"), (None, "app", "blocked")],
)
async def test_only_an_app_s_rule_on_fields_passes_over_text(tmp_path, declared, layer, status):
    rule = "validation: {rules: [{id: sum, when: 'output.total < 0'}]}"
    (tmp_path / "org.yaml").write_text(f"kind: Profile\n{rule}")
    own = rule if layer == "app" else "extends: [org.yaml]"
    task = f"output: {declared}" if declared else ""
    (tmp_path / "harness.yaml").write_text(f"{own}\ntasks: {{answer: {{{task}}}}}")
    harness = harness_for_test(tmp_path / "harness.yaml", model=scripted("Words."))
    assert (await harness.run("answer", "Hi")).status == status
