"""The columns by which the inbox finds and orders a person's requests in SQL.

They only sort requests into lists. The engine decides whether an answer counts.
"""

from collections.abc import Iterable
from hashlib import blake2b

from dashboard.request_kinds import REQUEST_KINDS
from harnessweaver.contract.enums import Risk
from harnessweaver.contract.requests import StoredRequest

# The wanted role of a requirement that any approver may meet.
ANY_ROLE = ""
_BY_URGENCY = (Risk.CRITICAL, Risk.HIGH, Risk.MEDIUM, Risk.LOW)
_ALL_TIME_MS = 2**48
# PostgreSQL indexes no row of more than 2,700 bytes.
_MOST_TOKENS = 64


def token(name: str) -> str:
    """A role or an id as a column holds it.

    A digest, because the column is indexed and a name may be long, and SQLite's LIKE ignores case.
    """
    return f"<{blake2b(name.encode(errors='surrogatepass'), digest_size=6).hexdigest()}>"


def addressee_token(principal_id: str) -> str:
    """What `wanted_roles` holds for a request to one person. No role's name has a NUL in it."""
    return token(f"\0{principal_id}")


def _tokens(names: Iterable[str]) -> str:
    return " ".join(sorted({token(name) for name in names})[:_MOST_TOKENS])


def inbox_columns(stored: StoredRequest) -> dict[str, str | int]:
    roles = {role or ANY_ROLE for role in stored.wanted_roles()}
    # Someone who edited out of turn, say, is still asked when their own stage comes.
    barred = {vote.approver.id for vote in stored.votes if not stored.would_count(vote.approver)}
    if stored.bars_requester:
        barred.add(stored.requested_by)
    wanted = _tokens(roles) if REQUEST_KINDS[stored.request.kind].choices else ""
    if stored.addressee is not None:
        wanted = addressee_token(stored.addressee)
    return {"wanted_roles": wanted, "barred": _tokens(barred), "urgency": _urgency(stored)}


def _urgency(stored: StoredRequest) -> int:
    """Lowest first: the urgent kinds, then by risk, by deadline, and those without one by age."""
    request = stored.request
    risk = request.tool.risk if request.tool else Risk.MEDIUM
    rank = 0 if REQUEST_KINDS[request.kind].comes_first else 1 + _BY_URGENCY.index(risk)
    moment = request.expires_at or request.requested_at
    return (2 * rank + (request.expires_at is None)) * _ALL_TIME_MS + int(moment.timestamp() * 1000)
