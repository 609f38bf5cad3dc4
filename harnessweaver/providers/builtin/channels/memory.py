"""The default channel: it tells nobody, and remembers what it was told."""

from harnessweaver import ApprovalRequest, Envelope, RunResult, provider

# A server that runs for months must not keep every request.
KEPT = 1_000


@provider(port="ApprovalChannel", name="memory", deterministic=True, latency_class="fast")
class MemoryChannel:
    def __init__(self) -> None:
        self.requests: list[ApprovalRequest] = []
        self.ended: list[RunResult] = []

    async def notify(self, request: ApprovalRequest, env: Envelope) -> None:
        self.requests.append(request)
        del self.requests[:-KEPT]

    async def run_ended(self, result: RunResult, env: Envelope) -> None:
        self.ended.append(result)
        del self.ended[:-KEPT]
