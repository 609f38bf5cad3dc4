"""A mail server takes or refuses a message for each recipient separately."""

from collections.abc import Collection, Iterable, Mapping

from harnessweaver.errors import ProviderError

_MOST_REMEMBERED = 1_000


class Recipients:
    """Remembers who has a message that must be sent again, so that they aren't mailed twice.

    Another process doesn't know, and sends them the same Message-ID once more.
    """

    def __init__(self) -> None:
        self._reached: dict[str, set[str]] = {}

    def still_to_reach(self, message_id: str, addresses: Iterable[str]) -> list[str]:
        return [each for each in addresses if each not in self._reached.get(message_id, ())]

    def settle(self, message_id: str, tried: Collection[str], refused: Mapping[str, int]) -> None:
        """Given the SMTP code of each refusal, raise if the message should be sent again.

        A 4xx means "try later". A 5xx is final, and is an error only if nobody was reached.
        """
        reached = self._reached.pop(message_id, set()) | (set(tried) - refused.keys())
        if put_off := [code for code in refused.values() if code < 500]:
            self._reached[message_id] = reached
            if len(self._reached) > _MOST_REMEMBERED:
                del self._reached[next(iter(self._reached))]
            raise ProviderError(
                f"The mail server put the email off for {len(put_off)} of {len(tried)} "
                f"recipients (SMTP {put_off[0]}).",
                retryable=True,
            )
        if refused and not reached:
            raise ProviderError(
                f"The mail server refused every recipient (SMTP {max(refused.values())}). "
                "Check the addresses."
            )
