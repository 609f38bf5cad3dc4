"""Arguments as they are kept on record: personal values can be told apart, but not read."""

from harnessweaver.contract.base import Frozen, JsonObject


class Fingerprint(Frozen):
    """One value that redaction took out of the argument `field`, such as `payee.iban`."""

    field: str
    masked: str
    fingerprint: str


class Masked(Frozen):
    """`arguments` has `DE89 … 3000` where their redacted form has `[IBAN]`."""

    arguments: JsonObject
    fingerprints: tuple[Fingerprint, ...] = ()
