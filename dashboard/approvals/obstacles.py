"""Why an open request's call could no longer be made, so that nobody approves it in vain."""

from dashboard.core.served import runtime_for
from harnessweaver.contract.requests import StoredRequest
from harnessweaver.engine import obstacle_to


async def obstacle(stored: StoredRequest) -> str | None:
    """For a request that the reader may see, with its arguments whole.

    A server that hasn't loaded the request's app can't tell, and so says nothing.
    """
    runtime = runtime_for(stored.app)
    return None if runtime is None else await obstacle_to(runtime, stored)
