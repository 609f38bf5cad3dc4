"""Sliding-window rate limits that every process shares."""

from collections.abc import Sequence
from datetime import datetime

from dashboard.core.sql import Transaction
from harnessweaver.contract.durable import RateLimit
from harnessweaver.support.jsonsafe import digest_of

# One lock for all rate limits and running totals, since writes that share a transaction could
# deadlock on separate ones.
LOCK = "rate limits"

_FORGET = "DELETE FROM runs_ratereservation WHERE key = :key AND expires_at <= :now"
_TAKEN = """
    SELECT count(*), count(CASE WHEN token = :token THEN 1 END)
    FROM runs_ratereservation WHERE key = :key
"""
_RESERVE = """
    INSERT INTO runs_ratereservation (token, key, expires_at) VALUES (:token, :key, :expires_at)
    ON CONFLICT DO NOTHING
"""


def reserve(
    current: Transaction, token: str, limits: Sequence[RateLimit], now: datetime
) -> RateLimit | None:
    current.lock(LOCK)
    token = digest_of(token)
    for limit in limits:
        key = digest_of(limit.key)
        current.send(_FORGET, key=key, now=current.moment(now))
        taken, own = current.one(_TAKEN, key=key, token=token)
        if not own and taken >= limit.count:
            return limit
    for limit in limits:
        expires_at = current.moment(now + limit.window)
        current.send(_RESERVE, token=token, key=digest_of(limit.key), expires_at=expires_at)
    return None


def release(current: Transaction, token: str) -> None:
    current.send("DELETE FROM runs_ratereservation WHERE token = :token", token=digest_of(token))
