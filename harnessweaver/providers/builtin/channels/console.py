"""Writes each notice to standard error."""

import sys

from harnessweaver import ApprovalRequest, Envelope, RunResult, provider
from harnessweaver.providers.builtin.channels.wording import LinkingConfig, facts, headline


@provider(port="ApprovalChannel", name="console", config=LinkingConfig, latency_class="fast")
class ConsoleChannel:
    def __init__(self, config: LinkingConfig) -> None:
        self._config = config

    async def notify(self, request: ApprovalRequest, env: Envelope) -> None:
        self._write(request, env)

    async def run_ended(self, result: RunResult, env: Envelope) -> None:
        self._write(result, env)

    def _write(self, subject: ApprovalRequest | RunResult, env: Envelope) -> None:
        lines = [headline(subject, env), *facts(subject, env, self._config.link(subject))]
        print("\n  ".join(lines), file=sys.stderr, flush=True)
