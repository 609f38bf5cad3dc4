"""Masks and fingerprints the values that redaction takes out of a call's arguments."""

from collections.abc import Awaitable, Callable

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.masks import Fingerprint, Masked
from harnessweaver.support.masking import UNSHOWN, fingerprint, hidden_in, mask, masked
from harnessweaver.support.money import shown_amounts
from harnessweaver.support.placeholders import NUMBERED

# Further values in one call are still masked. A mailing list would otherwise fill the record.
MAX_FINGERPRINTS = 200


async def mask_arguments(
    original: JsonObject, redacted: JsonObject, tenant: str, get_key: Callable[[], Awaitable[str]]
) -> Masked | None:
    """None if redaction took nothing out."""
    if original == redacted:
        return None
    key, found = await get_key(), list[Fingerprint]()

    def walk(real: Json, shown: Json, field: str) -> Json:
        if real == shown:
            return shown
        if isinstance(real, dict) and isinstance(shown, dict) and len(real) == len(shown):
            # Keys may have been redacted too, so they are paired by position.
            pairs, within = zip(real.values(), shown, strict=True), f"{field}." if field else ""
            return {name: walk(one, shown[name], f"{within}{name}") for one, name in pairs}
        if isinstance(real, list) and isinstance(shown, list) and len(real) == len(shown):
            return [walk(one, shown[n], f"{field}[{n}]") for n, one in enumerate(real)]
        if not (isinstance(shown, str) and isinstance(real, str | int | float)):
            return shown
        text, marked = (NUMBERED.sub(r"[\1]", str(each)) for each in (real, shown))
        for entity, value, _ in hidden_in(text, marked):
            # Nobody looks up a payment by a password, and a fingerprint would confirm a guess.
            if entity != "SECRET" and len(found) < MAX_FINGERPRINTS:
                form = f"[{entity}]" if entity in UNSHOWN else mask(value)
                keyed = fingerprint(key, tenant, value)
                found.append(Fingerprint(field=field, masked=form, fingerprint=keyed))
        return masked(text, marked)

    arguments = walk(original, redacted, "")
    return Masked(arguments=arguments, fingerprints=tuple(found))


def for_the_timeline(redacted: JsonObject | None, kept: Masked | None, schema: Json) -> JsonObject:
    """The details in which a write's note tells of its arguments."""
    details: JsonObject = {"arguments": redacted}
    if kept is not None:
        details["masked"] = kept.model_dump(mode="json")
    if amounts := shown_amounts(redacted or {}, schema):
        details["amounts"] = amounts
    return details
