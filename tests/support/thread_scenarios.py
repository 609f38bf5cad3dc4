"""What must hold for threads on every store. A subclass provides the fixture `any_store`."""

import asyncio

import pytest

import harnessweaver as hw
from harnessweaver.engine import Overrides, Runtime
from harnessweaver.errors import ValidationFailed
from harnessweaver.spec import spec_from_mapping
from harnessweaver.testing import FakeTool, reply, scripted, tool_call

LEAD = hw.Principal(id="lead", roles=("lead",))
IBAN, OTHER_IBAN = "DE89 3704 0044 0532 0130 00", "GB82 WEST 1234 5698 7654 32"
REVERSIBLE = {"input": [{"id": "pii", "use": "pii.regex", "reversible": True}]}
TRUSTED = {"label": "trusted"}
RULES = [
    {"role": "user", "contains": "refund", "reply": tool_call("refund", usd=5)},
    {"role": "user", "contains": "browse", "reply": tool_call("browse")},
    {"role": "user", "contains": "profile", "reply": tool_call("profile")},
    {"role": "user", "contains": "send", "reply": tool_call("send", iban="[IBAN_1]")},
    {"role": "user", "contains": "swear", "reply": "Darn."},
    {"role": "user", "contains": "break", "times": 1, "reply": {"fail": True}},
]


@hw.runner("door", reaches=hw.HookPoint)
class Door:
    """Its input names a tool and its arguments."""

    def thread_mode(self, envelope):
        is_shared = envelope.thread == "shared"
        return hw.ThreadMode.LABELS if is_shared else hw.ThreadMode.LABELS_AND_PLACEHOLDERS

    async def execute(self, ctx, input, resume):
        await ctx.session().tool(input["tool"], **input.get("args", {}))
        return {"input": input, "history": await ctx.history()}


async def echo(s, input):
    await asyncio.sleep(0)
    return " ".join([*(m.content.split()[-1] for m in (await s.history())[1::2]), input])


async def asking(s, input):
    await s.ask("Is this one honest?", role="lead")
    return await s.ask("Which order?", answer=int)


class Chat:
    def __init__(self, store, *replies, rules=RULES, **sections):
        self.store, self.sections = store, sections
        self.model = scripted(*replies or ["OK."], rules=rules)
        self.tools = {
            "refund": FakeTool("refund", "paid", approval={"approver_role": "lead"}),
            "browse": FakeTool("browse", "a page"),
            "profile": FakeTool("profile", "Ada", data_access=["pii"], output=TRUSTED),
            "send": FakeTool(
                "send",
                "sent",
                side_effect="write_external",
                egress=["bank"],
                restore=["iban"],
                output=TRUSTED,
            ),
        }
        self.restart()

    def restart(self):
        tools = list(self.tools)
        tasks = {
            "t": {"tools": tools},
            "other": {},
            "door": {"runner": "doors.door", "tools": tools},
            "echo": {"runner": {"use": "session", "handler": echo}},
            "asking": {"runner": {"use": "session", "handler": asking}},
        }
        spec = spec_from_mapping(
            {"tasks": tasks, **self.sections},
            tools=[tool.manifest() for tool in self.tools.values()],
            plugins=[hw.Plugin("doors", version="1.0.0", runners=[Door])],
        )
        handlers = {name: tool.handler() for name, tool in self.tools.items()}
        overrides = Overrides(model=self.model, tools=handlers)
        self.harness = hw.Harness(Runtime(spec, store=self.store, overrides=overrides))
        return self.harness

    async def say(self, text, task="t", thread="a", **who):
        return await self.harness.run(task, text, thread=thread, **who)

    async def approve(self, waiting):
        return await self.harness.approve(
            waiting.run_id, waiting.approval.approval_id, approver=LEAD
        )

    @property
    def shown(self):
        """What the model was last shown, with a tool call as its name."""
        return [m.content or m.tool_calls[0].name for m in self.model.requests[-1].messages]


class OnAnyStore:
    async def test_history_has_the_tool_calls_and_outlives_a_restart(self, any_store):
        chat = Chat(any_store)
        await chat.say("browse")
        await chat.say("browse again")
        chat.restart()
        await chat.say("thanks")
        turn = ["browse", "a page", "OK."]
        assert chat.shown == ["browse", *turn, "browse again", *turn, "thanks"]
        messages = chat.model.requests[-1].messages
        ids = [call.id for message in messages for call in message.tool_calls]
        assert len(set(ids)) == 2
        assert [message.tool_call_id for message in messages if message.role == "tool"] == ids

    async def test_equal_names_never_meet(self, any_store):
        chat = Chat(any_store)
        owners = [{}, {"tenant": "x"}, {"principal": "x"}, {"end_user": "x"}, {"task": "other"}]
        for owner in [*owners, {"thread": "b"}, {"thread": None}, {"thread": None}]:
            await chat.say("hello", **owner)
            assert chat.shown == ["hello"]

    async def test_history_is_what_the_guards_left(self, any_store):
        deny = {"use": "regex.deny", "patterns": ["Darn"]}
        rude = reply(text="Darn, a page.", tool_calls=[{"name": "browse"}])
        rules = [{"contains": "look", "reply": rude}, {"role": "tool", "reply": "Darn!"}, *RULES]
        guards = {"input": ["pii.regex", deny], "output": [deny]}
        chat = Chat(any_store, rules=rules, guardrails=guards)
        await chat.say("I am ada@example.com")
        for text in ("Darn you", "swear", "look"):
            assert (await chat.say(text)).status == "blocked"
        await chat.say("bye")
        no_answer = "[This turn ended without an answer.]"
        assert chat.shown == ["I am [EMAIL]", "OK.", "look", "browse", "a page", no_answer, "bye"]

    @pytest.mark.parametrize("limit", [{"max_turns": 2}, {"max_chars": 25}])
    async def test_history_is_bounded_in_whole_turns(self, any_store, limit):
        chat = Chat(any_store, threads=limit)
        for text in ("browse", "two", "three", "four"):
            await chat.say(text)
        assert chat.shown == ["two", "OK.", "three", "OK.", "four"]

    async def test_a_waiting_turn_keeps_its_history_when_the_setting_changes(self, any_store):
        chat = Chat(any_store)
        await chat.say("hello")
        waiting = await chat.say("refund")
        chat.sections = {"threads": {"max_turns": 0}}
        chat.restart()
        assert (await chat.approve(waiting)).ok
        assert (len(chat.model.requests), chat.shown[0]) == (3, "hello")

    async def test_turns_from_two_harnesses_at_once_each_see_all_before_them(self, any_store):
        chat = Chat(any_store)
        servers = [chat.harness, chat.restart()]
        turns = (servers[n % 2].run("echo", f"m{n}", thread="a") for n in range(8))
        outputs = sorted((r.output.split() for r in await asyncio.gather(*turns)), key=len)
        assert outputs == [outputs[-1][: n + 1] for n in range(8)]

    async def test_a_waiting_turn_holds_those_behind_it_and_says_so(self, any_store):
        chat = Chat(any_store)
        waiting = await chat.say("refund")
        second, dropped, third = [await chat.say(text) for text in ("two", "never", "three")]
        assert (third.status, third.behind_run_id) == ("pending", waiting.run_id)
        assert (await chat.say("apart", thread="b")).ok
        assert (await chat.restart().cancel(dropped.run_id)).status == "cancelled"
        assert (await chat.harness.result(second.run_id)).status == "pending"
        await chat.approve(waiting)
        assert (await chat.harness.result(third.run_id)).ok
        assert chat.shown == ["refund", "refund", "paid", "OK.", "two", "OK.", "three"]

    async def test_a_cancelled_turn_lets_the_next_one_go(self, any_store):
        chat = Chat(any_store)
        waiting, behind = await chat.say("refund"), await chat.say("two")
        await chat.harness.cancel(waiting.run_id)
        assert (await chat.harness.result(behind.run_id)).ok
        assert chat.shown == ["two"]

    async def test_history_has_only_the_questions_that_the_caller_answered(self, any_store):
        chat = Chat(any_store)
        result = await chat.say("hi", "asking")
        for who, answer in ((LEAD, "I doubt it"), ("anonymous", 7)):
            ids = (result.run_id, result.approval.approval_id)
            result = await chat.harness.approve(*ids, "answer", approver=who, result=answer)
        store = chat.harness._runtime.store
        thread = await store.load_thread((await store.load_run(result.run_id)).thread_id, 5)
        [turn] = thread.history
        assert [each["content"] for each in turn.messages] == ["hi", "Which order?", "7", "7"]

    async def test_the_trifecta_cannot_be_spread_over_turns(self, any_store):
        chat = Chat(any_store, guardrails=REVERSIBLE, threads={"max_turns": 0})
        await chat.say(f"My account is {IBAN}")
        assert (await chat.say("send", thread="a")).ok
        for text in (f"My account is {IBAN}", "browse"):
            await chat.say(text, thread="b")
        assert "trifecta" in (await chat.say("send", thread="b")).approval.reason

    async def test_placeholders_carry_through_a_thread_and_no_further(self, any_store):
        chat = Chat(any_store, guardrails=REVERSIBLE, tools={"trifecta": "off"})
        await chat.say(f"Mine is {IBAN}")
        chat.restart()
        await chat.say(f"Hers is {OTHER_IBAN}, mine {IBAN}")
        assert chat.shown[-1] == "Hers is [IBAN_2], mine [IBAN_1]"
        assert (await chat.say("send")).ok
        assert (await chat.say("send", end_user="eve")).status == "blocked"
        assert chat.tools["send"].calls == [{"iban": IBAN}]

    async def test_unordered_turns_share_labels_and_hold_nothing(self, any_store):
        chat = Chat(any_store)
        waiting = await chat.say({"tool": "refund"}, "door", "shared")
        assert waiting.status == "awaiting_approval"
        calls = (chat.say({"tool": tool}, "door", "shared") for tool in ("browse", "profile"))
        assert [result.output["history"] for result in await asyncio.gather(*calls)] == [[], []]
        assert "trifecta" in (await chat.say({"tool": "send"}, "door", "shared")).approval.reason
        assert (await chat.say({"tool": "send"}, "door", "apart")).ok

    async def test_turns_side_by_side_never_give_one_number_to_two_values(self, any_store):
        chat = Chat(any_store, guardrails=REVERSIBLE, tools={"trifecta": "off"})
        servers, emails = [chat.harness, chat.restart()], [f"u{n}@example.com" for n in range(6)]
        results = await asyncio.gather(
            *(
                servers[n % 2].run("door", {"tool": "browse", "who": email}, thread="named")
                for n, email in enumerate(emails)
            )
        )
        for result in results:
            sent_back = {"tool": "send", "args": {"iban": result.output["input"]["who"]}}
            assert (await chat.say(sent_back, "door", "named")).ok
        assert [call["iban"] for call in chat.tools["send"].calls] == emails

    async def test_a_thread_of_labels_alone_keeps_no_placeholder(self, any_store):
        chat = Chat(any_store, guardrails=REVERSIBLE, tools={"trifecta": "off"})
        await chat.say({"tool": "browse", "who": IBAN}, "door", "shared")
        sent_back = await chat.say({"tool": "send", "args": {"iban": "[IBAN_1]"}}, "door", "shared")
        assert (sent_back.status, chat.tools["send"].calls) == ("blocked", [])

    async def test_a_replay_starts_with_what_its_turn_started_with(self, any_store):
        chat = Chat(any_store, guardrails=REVERSIBLE, state={"record": True})
        for text in (f"Mine is {IBAN}", "browse"):
            await chat.say(text)
        paid = await chat.approve(await chat.say("send"))
        await chat.say("later")
        report = await chat.harness.replay(paid.run_id)
        assert (report.changes, report.changed_requests, report.same_output) == ((), 0, True)

    async def test_an_idempotency_key_makes_one_turn(self, any_store):
        chat = Chat(any_store)
        results = await asyncio.gather(*(chat.say("a", "echo", idempotency_key="k") for _ in "12"))
        assert results[0].run_id == results[1].run_id
        assert (await chat.say("b", "echo")).output == "a b"

    async def test_a_turn_whose_caller_leaves_is_cancelled(self, any_store):
        chat, started = Chat(any_store), asyncio.Event()

        async def hang():
            started.set()
            await asyncio.Event().wait()

        chat.tools["browse"].result = hang
        turn = asyncio.create_task(chat.say("browse"))
        await started.wait()
        turn.cancel()
        await asyncio.wait([turn])
        assert (await chat.say("hello")).ok
        assert chat.shown == ["hello"]


class OnDurableStores(OnAnyStore):
    async def test_a_retried_turn_goes_behind_those_that_came_since(self, any_store):
        chat = Chat(any_store)
        failed, waiting = await chat.say("break"), await chat.say("refund")
        assert failed.status == "failed"
        assert (await chat.harness.retry(failed.run_id)).behind_run_id == waiting.run_id
        await chat.approve(waiting)
        assert (await chat.harness.result(failed.run_id)).ok
        await chat.say("bye")
        assert chat.shown == ["refund", "refund", "paid", "OK.", "break", "OK.", "bye"]
        with pytest.raises(ValidationFailed):
            await chat.harness.retry(failed.run_id)
