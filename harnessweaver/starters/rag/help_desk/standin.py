"""A stand-in for a language model: it quotes the best sources, and cites them."""

import re

import harnessweaver as hw

_SOURCE = re.compile(r"^(\[\S+\]) (.+?)\.?$", re.MULTILINE)


@hw.provider(port="ModelProvider", name="standin", deterministic=True)
class StandIn:
    async def generate(self, request: hw.ModelRequest, env: hw.Envelope) -> hw.ModelResponse:
        instructions = request.messages[0].content
        quotes = [f"{text} {citation}." for citation, text in _SOURCE.findall(instructions)[:2]]
        text = " ".join(["(Stand-in model)", *quotes])
        usage = hw.Usage(input_tokens=len(instructions) // 4, output_tokens=len(text) // 4)
        return hw.ModelResponse(model="stand-in", text=text, usage=usage)


plugin = hw.Plugin(namespace="help_desk", version="1.0.0", providers=(StandIn,))
