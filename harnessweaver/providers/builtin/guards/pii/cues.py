"""What the words before a number say that it is."""

import re
from enum import Enum, auto
from typing import NamedTuple

from harnessweaver.providers.builtin.guards.folding import OTHER, SKELETON, Folding

# How many characters before a number are read.
WINDOW = 56


class Topic(Enum):
    PHONE = auto()
    CALLING = auto()
    CARD = auto()
    SSN = auto()
    NETWORK = auto()
    VERSION = auto()
    REFERENCE = auto()
    IDENTIFIER = auto()
    PERSON = auto()
    QUANTITY = auto()


PERSONAL_TOPICS = (Topic.PHONE, Topic.CARD, Topic.SSN, Topic.NETWORK)

_WORDS = {
    Topic.PHONE: """phone phones telephone tel ph mobile mob cell cellphone fax landline hotline
        helpline whatsapp msisdn telefon telefono telefone telefoon tlf movil celular handy mobil
        mobiel cellulare telemovel gsm ruf puhelin телефон тел""",
    Topic.CALLING: """call calls called calling dial dialed dialled ring rang text texts texted
        sms message messages voicemail contact contacted reach reached reachable answer answering
        answers callback registered desk office home work direct llamame llame llamar appelez
        joindre joignable rufen anrufen erreichbar chiama chiamami ligue zadzwon""",
    Topic.CARD: """card cards cc ccn pan visa mastercard amex maestro discover diners jcb debit
        credit creditcard kreditkarte kreditkarten karte karten carte tarjeta cartao""",
    Topic.SSN: "ssn ssns ss soc social itin taxpayer",
    Topic.NETWORK: "ip ipv host server address gateway dns client proxy",
    Topic.VERSION: """version versions ver v build release released firmware upgrade upgraded
        downgrade downgraded update updated patch driver sdk kernel revision section clause chapter
        paragraph figure oid""",
    Topic.REFERENCE: """order orders invoice invoices inv po ticket case ref reference tracking
        shipment parcel sku part serial model item product isbn ean upc gtin barcode imei batch lot
        transaction txn confirmation booking reservation receipt rma claim policy contract quote
        timestamp epoch ts zip postcode postal licence license passport bestell bestellung auftrag
        auftrags rechnung rechnungs sendungs artikel kunden commande facture pedido factura fatura
        ordine fattura factuur bestel""",
    Topic.IDENTIFIER: "id ids uuid identifier account acct code pin konto",
    Topic.PERSON: "customer employee member",
    Topic.QUANTITY: """amount total subtotal balance price priced cost costs fee sum revenue sales
        bill budget usd eur gbp chf jpy inr count quantity qty size bytes""",
}
# Only some Cyrillic capitals fold as their small letters do.
_TOPICS = {
    SKELETON.apply(spelling).lower(): topic
    for topic, words in _WORDS.items()
    for word in words.split()
    for spelling in (word, word.title())
}
# Words that may stand between a label and its value.
_LINKS = frozenset(
    {
        *("number", "numbers", "num", "no", "nr", "n", "nummer", "numero"),
        *("is", "was", "are", "s", "should", "be", "ist", "est", "es", "e"),
    }
)
_COMPOUND_ENDING = re.compile(r"(?<=\w{3})(?:nummer|number|nr)$")
# These count only as the label itself: "Office: …" but not "the office is at …".
_BARE_LABELS = frozenset(
    {"desk", "office", "home", "work", "direct", *_WORDS[Topic.PERSON].split()}
)
# Where words aren't spelt with letters, the telling character of "phone", "mobile" or "order".
_IDEOGRAPHS = {**dict.fromkeys("话話机機帯폰", ";tel;"), **dict.fromkeys("单單注票", ";order;")}

# The skeleton, with those characters spelt out.
WITH_CUES = Folding(lambda character: _IDEOGRAPHS.get(character) or SKELETON[ord(character)])

# Splits snake_case and camelCase too, so that the keys of JSON count as labels.
_WORD = re.compile(
    r"(?P<barrier>[\[<{][A-Z_]{3,}[\]>}]|@)|(?P<number>\d+(?:\.\d+)*)"
    r"|(?<![A-Za-z])[a-z]+|[A-Z][a-z]+|(?<![A-Z])[A-Z]+(?![a-z])"
    rf"|{OTHER}{{5,}}"
)
_IN_ROW_OF_NUMBERS = re.compile(r"(?<=[^.][^.][^.]\d[ ,;\t\n])")
_LINE_ENDS = re.compile(r"[ .]*\r?\n")
_OWN_NUMBER = frozenset({"my", "his", "her", "their", "our", "your", "new", "contact", "callback"})


class Cue(NamedTuple):
    topic: Topic | None = None
    # The words between the cue and the number, nearest first, without the linking ones.
    gap: tuple[str, ...] = ()

    def labels(self, *topics: Topic) -> bool:
        """Whether the number is directly named as one of these, as in "order no. 12"."""
        return self.topic in topics and not self.gap


def cue_before(text: str, start: int) -> Cue:
    """The nearest telling word. An earlier number, or a redaction, has used up those before it."""
    if _IN_ROW_OF_NUMBERS.match(text, start):
        return Cue()
    gap: list[str] = []
    said_number = after_version = False
    words = list(_WORD.finditer(text, max(start - WINDOW, 0), start))
    while words:
        found = words.pop()
        word = _stem(found)
        if found.lastgroup == "number" and word.count(".") > 1:
            after_version = True
        elif found.lastgroup:
            break
        elif word in _LINKS:
            said_number = said_number or word in ("number", "no")
        elif said_number and not gap and not after_version and word in _OWN_NUMBER:
            return Cue(Topic.PHONE)
        elif (topic := _TOPICS.get(word)) and not (gap and word in _BARE_LABELS):
            if after_version and topic is not Topic.VERSION:
                break
            # "Head of Sales" on the line above a number is no label for it.
            if topic not in PERSONAL_TOPICS and _LINE_ENDS.match(text, found.end(), start):
                break
            # In "order id" and "card account", the word before says what is identified.
            if topic is Topic.IDENTIFIER and words and found.start() - words[-1].end() <= 1:
                named = _TOPICS.get(_stem(words[-1]))
                topic = named if named in (Topic.REFERENCE, Topic.CARD) else topic
            return Cue(topic, tuple(gap))
        else:
            gap.append(word)
    return Cue()


def first_telling_word(text: str, start: int) -> int:
    """Where, from `start` on, the first number or possible cue begins."""
    for found in _WORD.finditer(text, start):
        word = _stem(found)
        if found.lastgroup or word in _TOPICS or word in _OWN_NUMBER:
            return found.start()
    return len(text)


def _stem(found: re.Match[str]) -> str:
    """A word in lower case, without the ending that makes "Handynummer" of "Handy"."""
    return _COMPOUND_ENDING.sub("", found[0].lower())
