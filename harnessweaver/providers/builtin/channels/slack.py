"""Posts each notice to a Slack incoming webhook."""

import json
from datetime import timedelta
from html import escape
from typing import Self
from urllib.parse import quote

from pydantic import model_validator

from harnessweaver import ApprovalRequest, Duration, Envelope, RunResult, provider
from harnessweaver.errors import ProviderError
from harnessweaver.kit import JsonObject, secret_from_env
from harnessweaver.ports import network_allowed
from harnessweaver.providers.builtin.channels.posting import post
from harnessweaver.providers.builtin.channels.wording import (
    LinkingConfig,
    WebAddress,
    check_url,
    facts,
    headline,
    one_line,
)

# Slack refuses a section of more than 3,000 characters, and escaping makes one five at most.
_LONGEST_LINE = 590
_MOST_ARGUMENTS = 20


class SlackConfig(LinkingConfig):
    # The address is a secret, so it belongs in a variable.
    url_env: str | None = None
    url: WebAddress | None = None
    include_arguments: bool = False
    timeout: Duration = timedelta(seconds=5)

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if (self.url is None) == (self.url_env is None):
            raise ValueError(
                "Give either `url_env`, the variable that holds the incoming webhook's address, "
                "or `url`"
            )
        return self


@provider(
    port="ApprovalChannel",
    name="slack",
    config=SlackConfig,
    latency_class="slow",
    sample={"url": "https://hooks.example/services/harnessweaver"},
)
class SlackChannel:
    def __init__(self, config: SlackConfig) -> None:
        self._config = config

    async def notify(self, request: ApprovalRequest, env: Envelope) -> None:
        await self.notify_masked(request, env, None)

    async def notify_masked(
        self, request: ApprovalRequest, env: Envelope, sentence: str | None
    ) -> None:
        call = request.call if self._config.include_arguments else None
        arguments = call.arguments if call else {}
        await self._deliver(request, env, sentence, _argument_lines(arguments))

    async def run_ended(self, result: RunResult, env: Envelope) -> None:
        await self._deliver(result, env, None, [])

    async def _deliver(
        self,
        subject: ApprovalRequest | RunResult,
        env: Envelope,
        sentence: str | None,
        arguments: list[str],
    ) -> None:
        if not network_allowed():
            raise ProviderError("The slack channel calls out, which test mode forbids.")
        lead = [headline(subject, env), *filter(None, [sentence])]
        blocks = [*map(_section, (*lead, *arguments))]
        details = [_plain(line) for line in facts(subject, env, None)]
        blocks.append({"type": "context", "elements": details})
        summary = " · ".join(map(_inert, lead))
        if link := self._config.link(subject):
            address = _escaped(quote(link, safe="%/:@[]"))
            label = "Open the run" if isinstance(subject, RunResult) else "Open the request"
            text = {"type": "mrkdwn", "text": f"<{address}|{label}>", "verbatim": True}
            blocks.append({"type": "section", "text": text})
            summary += f" {address}"
        # `text` is what a phone's notification shows.
        message = {"text": summary, "blocks": blocks, "mrkdwn": False, "parse": "none"}
        body = json.dumps(message | {"unfurl_links": False, "unfurl_media": False})
        headers = {"content-type": "application/json"}
        await post("Slack", self._address(), body, headers.copy, self._config.timeout)

    def _address(self) -> str:
        variable = self._config.url_env or ""
        try:
            return self._config.url or check_url(secret_from_env(variable))
        except LookupError as error:
            raise ProviderError(f"Nothing was sent to Slack. {error}") from None
        except ValueError:
            message = f"Nothing was sent to Slack: {variable} must hold an https:// address."
            raise ProviderError(message) from None


def _argument_lines(arguments: JsonObject) -> list[str]:
    """Values are JSON, so that words in one can't pass for another argument."""
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in arguments.items()]
    if (rest := len(lines) - _MOST_ARGUMENTS) > 0:
        lines[_MOST_ARGUMENTS:] = [f"And {rest} more."]
    return lines


def _section(line: str) -> JsonObject:
    return {"type": "section", "text": _plain(line)}


def _plain(line: str) -> JsonObject:
    """Slack finds no mention, link or formatting in this type of text."""
    return {"type": "plain_text", "text": _inert(line), "emoji": False}


def _inert(line: str) -> str:
    cut = line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}… (cut)"
    return _escaped(one_line(cut))


def _escaped(text: str) -> str:
    """Slack's three control characters: &, < and >."""
    return escape(text, quote=False)
