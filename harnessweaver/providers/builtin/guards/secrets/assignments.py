"""Secrets that are known by their name, in a text or as a field of a structure."""

import re

from harnessweaver.providers.builtin.guards.secrets.code import names_a_variable, open_call

_PASSWORD = r"pass(?:word|wd|phrase)|pwd"
NAME = (
    rf"{_PASSWORD}|secret|credentials?"
    r"|(?:api|access|secret|private|account|signing|encryption)[_ -]?key|token"
)
_VALUE = r"""(\\?"[^"\n]{6,128}"|'[^'\n]{6,128}'|[^\s"'\x7f][^\s"'&\x7f]{5,})"""
ASSIGNMENT = (
    rf"""(?:{NAME})\\?["']?(?: {{0,3}}(?::=|=>|[:=]) {{0,3}}| is:? ){_VALUE}"""
    r"|(?:\bbearer|authorization: basic) ([\w.~+/=-]{16,})"
    r"|://[^\s:/@]*:([^\s/@]{3,})@"
)

# An ampersand ends a value only where another parameter follows, as in a query string.
_REST_OF_VALUE = re.compile(r"""(?:&(?![\w.-]{1,40}=)[^\s"'&\x7f]{0,128}){0,8}""")
# These tokens say where a list goes on, or which request this is. They open nothing.
_HARMLESS_TOKEN = re.compile(
    r"(?:page|next|pagination|continuation|cursor|sync|idempotency)[_ -]?$", re.IGNORECASE
)
_PLACEHOLDER = re.compile(
    r"[\[<].*[\]>]\W*|\$[{(].*|\$[A-Z_]+|%[A-Z_]+%|\{.*|%\(.*|(.)\1+\W*|Secret(?:Str|Bytes).*"
    r"|[\w-]{0,12}\.\.\.\W*"
    r"|(?i:your[_ -].*|https?://.*|(?:null|none|true|false|string|redacted|required|hidden"
    r"|undefined|include|same-origin)\W*)"
)
_WORDS = re.compile(r"[(*`]*[A-Za-z][a-z]*(?:[-/][a-z]+)*[.,;:!?)*`]*")
# A value's start shows whether it is a placeholder or prose, and those two patterns backtrack.
_TELLING_CHARACTERS = 256
_SHORTEST_PASSWORD, _SHORTEST_KEY, _SHORTEST_TOKEN = 4, 6, 12

# Not the pass of `boarding_pass`.
_ABBREVIATED = r"(?:^|(?:db|user|admin|root|auth|smtp|mail|ftp|redis|mysql) )(?:pass|pw)"
_FIELD = re.compile(
    rf"(?:(?P<password>(?:{_PASSWORD}|passcode)s?|{_ABBREVIATED})|(?P<token>token)"
    rf"|(?P<header>authorization)|(?:{NAME})(?<!token)s?|(?:auth|master|client|license) key)"
    r"(?: ?(?:\d|value|confirm|confirmation|base|hash))?$"
)
_SCHEME = re.compile(r"[A-Za-z-]{3,12} (?=\S{8,}$)")
# What a form says about a field, under the field's own name.
_COMPLAINT = re.compile(r"(?:(?:this )?(?:field|password) )?(?:is|must|can't|cannot) [\w ]+\.?")


def assigned_value(text: str, name_starts: int, start: int, end: int) -> tuple[int, int] | None:
    """Where the secret is in a match of ASSIGNMENT, whose value is `text[start:end]`."""
    lead = text[name_starts:start]
    is_quoted = text.startswith(('"', "'", '\\"'), start)
    if is_quoted:
        quote = 2 if text[start] == "\\" else 1
        start, end = start + quote, end - quote
    elif rest := _REST_OF_VALUE.match(text, end):
        end = rest.end()
    if lead.lower().startswith("token") and (
        end - start < _SHORTEST_TOKEN
        or _HARMLESS_TOKEN.search(text, max(name_starts - 14, 0), name_starts)
    ):
        return None
    value = text[start : min(end, start + _TELLING_CHARACTERS)]
    if _PLACEHOLDER.fullmatch(value):
        return None
    if is_quoted or lead.startswith("://"):
        return start, end
    # "Password: forgotten" is prose, where `password=forgotten` is a setting.
    if "=" not in lead and _WORDS.fullmatch(value):
        return None
    in_call = open_call(text, name_starts) is not None
    if names_a_variable(lead, value + "}" * text.startswith(" }", end), in_call=in_call):
        return None
    return start, (_before_closing_brackets(text, start, end) if in_call else end)


def _before_closing_brackets(text: str, start: int, end: int) -> int:
    kept = text[start:end].rstrip("),;.")
    return min(start + len(kept) + kept.count("("), end) if kept else end


def field_value(label: str, value: str) -> tuple[int, int] | None:
    """Where the secret is in a field's value, if the field's name says that it is one."""
    field = _FIELD.search(label.lower())
    if not field or len(value.strip()) < _shortest(field):
        return None
    if field["token"] and _HARMLESS_TOKEN.search(label, 0, field.start()):
        return None
    scheme = _SCHEME.match(value) if field["header"] or field["token"] else None
    start = scheme.end() if scheme else 0
    telling = value[start : start + _TELLING_CHARACTERS]
    if _PLACEHOLDER.fullmatch(telling) or _COMPLAINT.fullmatch(telling.lower()):
        return None
    # A payment has an `authorization` too, which is a status or a short code.
    if field["header"] and not scheme and (len(value) < 20 or " " in value):
        return None
    return start, len(value)


def _shortest(field: re.Match[str]) -> int:
    if field["password"]:
        return _SHORTEST_PASSWORD
    return _SHORTEST_TOKEN if field["token"] else _SHORTEST_KEY
