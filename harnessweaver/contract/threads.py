"""A thread: runs that share what they have said and seen."""

import hashlib
import json


def thread_id(
    app: str, tenant: str, principal: str, end_user: str | None, task: str | None, name: str
) -> str:
    """Callers pick the names, so the id covers all that a thread is private to."""
    owner = json.dumps([app, tenant, principal, end_user, task, name])
    return f"thr_{hashlib.blake2b(owner.encode(), digest_size=16).hexdigest()}"
