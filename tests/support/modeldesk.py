"""A gateway's model door on a real server, before a loopback provider, and its clients."""

import json
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harnessweaver import Continue, Message, Plugin, middleware
from tests.support.gatedesk import GateDesk
from tests.support.modelserver import ModelServer
from tests.support.paydesk import PayDesk
from tests.support.server import PATIENCE, Site

SCHEMA = {
    "type": "object",
    "properties": {"order": {"type": "string"}, "usd": {"type": "number"}},
    "required": ["order", "usd"],
}
# By the names of `VENDORS`.
PATHS = {"openai": "v1/chat/completions", "responses": "v1/responses", "anthropic": "v1/messages"}
APPS = {"openai": "paydesk", "responses": "paydesk", "anthropic": "claude"}

_PII = [{"use": "pii.regex"}]
_TOOLS = {
    "refund": {
        "side_effect": "write_external",
        "input_schema": SCHEMA,
        "restore": ["order"],
        "approval": {"when": "args.usd > 100", "approver_role": "finance"},
    },
    "read_mail": {"side_effect": "read", "data_access": ["pii"]},
    "send_mail": {"side_effect": "write_external", "egress": ["mail.example.com"]},
}


@middleware(hooks=["model.before"], fail_mode="closed")
async def insist(event, env):
    messages = (Message.system("Be brief."), *event.request.messages)
    request = event.request.model_copy(update={"messages": messages})
    return Continue(event.model_copy(update={"request": request}))


plugin = Plugin(namespace="desk", version="1.0.0", middleware=(insist,))


def _task(runner=(), **more):
    return {"runner": {"use": "django.gateway", **dict(runner)}, **more}


def _app(folder, name, models, **sections):
    deny = {"use": "topic.deny", "topics": {"legal": ["lawyer"]}}
    guards = {"input": [*_PII, deny], "tool_result": _PII, "stream": _PII, "output": _PII}
    tasks = {
        "patient": _task(),
        "brief": _task({"hold": "0s"}),
        "guarded": _task({"hold": "0s"}, guardrails=guards),
        "reversible": _task(guardrails={"input": [{"use": "pii.regex", "reversible": True}]}),
        "narrow": _task(tools=["read_mail"]),
        "both_doors": _task({"hold": "0s", "served_tools": "pass"}, tools=["pay", "refund"]),
        "thrifty": _task(budget={"max_tokens": 5}),
        "open": _task({"allow": ["images", "web_search", "vendor_state"]}),
        "insistent": _task(middleware=[{"use": "desk.insist"}]),
    }
    rule = {"when": "tool.name == 'refund' && args.usd > 9000", "effect": "deny"}
    policy = {"rules": [{"id": "cap", "hook": "tool.before", "reason": "Too much", **rule}]}
    sections["plugins"] = {"local": [__name__]}
    desk = PayDesk(folder, name, tasks=tasks, policy=policy, models=models, **sections)
    for tool, spec in _TOOLS.items():
        head = {"apiVersion": "harnessweaver/v1", "kind": "Tool", "metadata": {"name": tool}}
        manifest = {**head, "spec": {"transport": "client", **spec}}
        (desk.folder / f"{tool}.tool.yaml").write_text(json.dumps(manifest))
    return desk


@contextmanager
def model_desk(folder, database_url=None):
    """Serves an app for each vendor, a twin of each that needs no manifests, and `scripted`."""
    names = {
        "default": "main",
        "aliases": {"main": "loopback", "dear": "gold"},
        "allowed_aliases": ["main"],
        "api_key_env": "OUR_KEY",
        "max_retries": 0,
    }
    script = {"provider": "scripted", "replies": [{"tool_calls": [{"name": "weather"}]}]}
    lax = {"manifests": ["*.tool.yaml"], "require_manifest": False}
    kept = {"use": "django.store", "record": True}
    with ModelServer() as upstream:
        desk = _app(folder, "paydesk", upstream.models("responses", **names))
        others = [
            _app(folder, "claude", upstream.models("anthropic", **names)),
            _app(folder, "scripted", script, tools=lax),
            *(
                _app(folder, f"lax-{app}", upstream.models(vendor, **names), tools=lax, state=kept)
                for vendor, app in (("responses", "paydesk"), ("anthropic", "claude"))
            ),
        ]
        with Site(Path(folder) / "site", database_url, **desk.env, OUR_KEY="ours") as site:
            if database_url:
                site.run("migrate")
            served = GateDesk(site, desk, *(other.spec for other in others))
            served.upstream = upstream
            yield served


class Said(NamedTuple):
    text: str
    calls: list
    # The SDK's own object, as JSON.
    body: dict


class Agent:
    """An unchanged SDK, with the gateway's address and a key."""

    def __init__(self, desk, vendor, *, stream=False, task="patient", app=None, **options):
        self.vendor, self.stream = vendor, stream
        self.url = f"{desk.server.url}/gateway/{app or APPS[vendor]}/{task}"
        options = {"api_key": desk.keys["agent"], "timeout": PATIENCE, **options}
        if vendor == "anthropic":
            import anthropic as sdk

            self.client = sdk.Anthropic(base_url=self.url, **options)
        else:
            import openai as sdk

            self.client = sdk.OpenAI(base_url=f"{self.url}/v1", **options)
        self.sdk = sdk
        desk.site.clients.append(self.client)

    def ask(self, said, tools=("refund",), **fields):
        """`said` is the user's words, or a whole conversation in the vendor's form."""
        messages = [{"role": "user", "content": said}] if isinstance(said, str) else said
        return getattr(self, f"_{self.vendor}")(messages, tools, {"model": "main", **fields})

    def after_tool(self, said, name, result, arguments=None):
        """A conversation that ends with a tool's result."""
        user, arguments = {"role": "user", "content": said}, arguments or {}
        call = {"name": name, "arguments": json.dumps(arguments)}
        if self.vendor == "responses":
            output = {"type": "function_call_output", "call_id": "c1", "output": result}
            return [user, {"type": "function_call", "call_id": "c1", **call}, output]
        if self.vendor == "openai":
            calls = [{"id": "c1", "type": "function", "function": call}]
            output = {"role": "tool", "tool_call_id": "c1", "content": result}
            return [user, {"role": "assistant", "tool_calls": calls}, output]
        use = {"type": "tool_use", "id": "c1", "name": name, "input": arguments}
        output = {"type": "tool_result", "tool_use_id": "c1", "content": result}
        return [
            user,
            {"role": "assistant", "content": [use]},
            {"role": "user", "content": [output]},
        ]

    def _openai(self, messages, tools, fields):
        tools = [{"type": "function", "function": {"name": n, "parameters": SCHEMA}} for n in tools]
        api, fields = self.client.chat.completions, {"messages": messages, "tools": tools, **fields}
        if self.stream:
            with api.stream(**fields, stream_options={"include_usage": True}) as stream:
                answer = stream.get_final_completion()
        else:
            answer = api.create(**fields)
        choice = answer.choices[0]
        calls = [call.function for call in choice.message.tool_calls or ()]
        assert choice.finish_reason == ("tool_calls" if calls else "stop")
        calls = [(call.name, json.loads(call.arguments)) for call in calls]
        return Said(choice.message.content or "", calls, answer.to_dict(warnings=False))

    def _responses(self, messages, tools, fields):
        tools = [{"type": "function", "name": name, "parameters": SCHEMA} for name in tools]
        api, fields = self.client.responses, {"input": messages, "tools": tools, **fields}
        if self.stream:
            with api.stream(**fields) as stream:
                answer = stream.get_final_response()
        else:
            answer = api.create(**fields)
        calls = [item for item in answer.output if item.type == "function_call"]
        calls = [(call.name, json.loads(call.arguments)) for call in calls]
        return Said(answer.output_text, calls, answer.to_dict(warnings=False))

    def _anthropic(self, messages, tools, fields):
        tools = [{"name": name, "input_schema": SCHEMA} for name in tools]
        fields = {"messages": messages, "tools": tools, "max_tokens": 100, **fields}
        if self.stream:
            with self.client.messages.stream(**fields) as stream:
                answer = stream.get_final_message()
        else:
            answer = self.client.messages.create(**fields)
        calls = [(block.name, block.input) for block in answer.content if block.type == "tool_use"]
        assert answer.stop_reason == ("tool_use" if calls else "end_turn")
        text = "".join(block.text for block in answer.content if block.type == "text")
        return Said(text, calls, answer.to_dict(warnings=False))
