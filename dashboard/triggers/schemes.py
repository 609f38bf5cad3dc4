"""How each kind of sender signs a delivery, and which signed part tells deliveries apart."""

import base64
import hashlib
import hmac
import secrets
import time
from collections.abc import Callable, Mapping
from typing import TypeAlias

from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook, WebhookVerificationError

from dashboard.core.jsontext import parse_json
from harnessweaver.errors import ValidationFailed

# The same as the library allows for Standard Webhooks.
_TOLERANCE_SECONDS = 300
_LONGEST_TIMESTAMP = 12

# Takes the secret, the headers and the body, and returns what identifies the delivery.
Verifier: TypeAlias = Callable[[str, Mapping[str, str], bytes], str]


class BadSignature(Exception):
    """Its message quotes nothing of the request."""


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def is_standard_secret(secret: str) -> bool:
    try:
        Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        return False
    return True


def _standard(secret: str, headers: Mapping[str, str], body: bytes) -> str:
    try:
        Webhook(secret).verify(body, dict(headers), json_parse=False)
    except WebhookVerificationError as error:
        raise BadSignature(f"{error}.") from None
    return headers["webhook-id"]


def _github(secret: str, headers: Mapping[str, str], body: bytes) -> str:
    given = headers.get("X-Hub-Signature-256", "")
    if not _is_same(f"sha256={_signature(secret, body)}", given):
        raise BadSignature("X-Hub-Signature-256 is missing, or doesn't match.")
    # X-GitHub-Delivery isn't signed, so whoever replays a body could change it.
    return hashlib.sha256(body).hexdigest()


def _stripe(secret: str, headers: Mapping[str, str], body: bytes) -> str:
    parts = [part.strip().partition("=") for part in headers.get("Stripe-Signature", "").split(",")]
    sent_at = next((value for name, _, value in parts if name == "t"), "")
    expected = _signature(secret, f"{sent_at}.".encode() + body)
    # While a secret is being replaced, Stripe sends one signature for each.
    if not any(name == "v1" and _is_same(expected, value) for name, _, value in parts):
        raise BadSignature("Stripe-Signature is missing, or doesn't match.")
    is_time = sent_at.isdecimal() and len(sent_at) <= _LONGEST_TIMESTAMP
    if not is_time or abs(time.time() - int(sent_at)) > _TOLERANCE_SECONDS:
        raise BadSignature("The timestamp is more than five minutes from the server's time.")
    event = parse_json(body)
    if not (isinstance(event, dict) and isinstance(event.get("id"), str) and event["id"]):
        raise ValidationFailed("A Stripe event is a JSON object with an id, and this has none.")
    return str(event["id"])


def _signature(secret: str, content: bytes) -> str:
    return hmac.new(secret.encode(), content, hashlib.sha256).hexdigest()


def _is_same(expected: str, given: str) -> bool:
    return hmac.compare_digest(expected.encode(), given.encode())


VERIFIERS: Mapping[str, Verifier] = {"standard": _standard, "github": _github, "stripe": _stripe}
