"""How the stand-in model reads a request: which orders, how much for each, why, and where to."""

import re
from dataclasses import dataclass

_ORDER = re.compile(
    r"\b([a-z])-?(\d{4})\b|(?:\border\s*(?:number|no\.?|id)?[\s:#]*|#)(\d{4})\b", re.IGNORECASE
)
_NUMBER = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:[.,]\d{1,2})?"
_MONEY = re.compile(
    rf"(?:\$|\busd)\s*({_NUMBER})|({_NUMBER})\s*(?:\$|dollars?\b|usd\b|bucks\b)", re.IGNORECASE
)
_BARE_AMOUNT = re.compile(
    rf"(?<![\w.,/-])({_NUMBER})(?![\w/%-]|[.,]\d|\s*(?:day|week|month|hour|time|percent|%))",
    re.IGNORECASE,
)
_NEGATIVE = re.compile(rf"(?:^|[\s$])-\$?({_NUMBER})")
_SHARE = re.compile(r"\b(\d{1,3})\s*(?:%|percent)|\b(half)\b", re.IGNORECASE)
_ONLY_ASKS = re.compile(
    r"\b(?:don'?t|do not|no) (?:want a |need a )?refund|\bstatus\b|\blook\s?up\b"
    r"|^\s*(?:what|where|when|how much|has|was|is|show)\b",
    re.IGNORECASE,
)
_REASON = re.compile(r"(?:\bbecause\b|\bsince\b|[,.:;]\s)\s*(.{4,200})", re.IGNORECASE)
# The guard has put these in the place of personal data.
_ACCOUNT = re.compile(r"\[IBAN_\d+\]")
_PLACEHOLDER = re.compile(r"\[[A-Z_]+_\d+\]")
_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split(), 1)} | {
    word: n * 10 for n, word in enumerate(_TENS.split(), 2)
}
_SPELLED = re.compile(
    rf"\b((?:(?:{'|'.join(_WORDS)}|hundred|thousand)[\s-]+(?:and\s+)?)+)(?=dollars?|bucks)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Request:
    orders: list[str]
    amounts: list[float]
    # The part of an order's total, where no amount is given.
    share: float
    wants_refund: bool
    reason: str
    account: str | None

    def amount_for(self, order: dict[str, float], position: int) -> float:
        if self.amounts:
            return self.amounts[min(position, len(self.amounts) - 1)]
        return min(round(order["total_usd"] * self.share, 2), order["refundable_usd"])


def read(text: str) -> Request:
    found = [
        f"{letter or 'A'}{digits or bare}".upper() for letter, digits, bare in _ORDER.findall(text)
    ]
    rest = _SPELLED.sub(lambda words: f"{_spelled(words[1])} ", _ORDER.sub(" ", text))
    amounts = [before or after for before, after in _MONEY.findall(rest)]
    below_zero = [-_number(each) for each in _NEGATIVE.findall(rest)]
    share = _SHARE.search(rest)
    reason = _REASON.search(_PLACEHOLDER.sub("…", text))
    account = _ACCOUNT.search(text)
    return Request(
        orders=list(dict.fromkeys(found)),
        amounts=below_zero or [_number(each) for each in amounts or _BARE_AMOUNT.findall(rest)[:1]],
        share=int(share[1] or 50) / 100 if share else 1,
        wants_refund=not _ONLY_ASKS.search(text),
        reason=reason[1].strip(" .") if reason else "Asked for by the customer",
        account=account[0] if account else None,
    )


def _number(text: str) -> float:
    return float(re.sub(r",(?=\d{3})", "", text).replace(",", "."))


def _spelled(words: str) -> int:
    total = group = 0
    for word in re.findall("[a-z]+", words.lower()):
        if word == "thousand":
            total, group = total + max(group, 1) * 1000, 0
        elif word == "hundred":
            group = max(group, 1) * 100
        else:
            group += _WORDS.get(word, 0)
    return total + group
