"""Tells code that names a variable, as `connect(password=password)` does, from a value."""

import re

# How far back the bracket that opens a call is looked for.
_CALL_REACH = 200
_BRACKET = re.compile(r"(?P<call>(?<=[\w\]>)])\()|[()]")
_REFERENCE = re.compile(
    r"[`(\[]{0,2}(?P<sigil>[$@:&*=]{0,2})"
    r"(?P<path>[A-Za-z_]\w*(?:(?:[?!]?\.|->|::)[A-Za-z_]\w*)*)"
    r"(?P<after>[(\[]|!?(?:[,;)}\]`]|[.:]?$))"
)
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_CREDENTIAL = re.compile(
    r"(?:db|api|user|new|old)?(?:pass(?:word|wd|phrase)?|pwd?|secret|key|token|cred(?:ential)?s?)"
    r"|hash(?:ed)?|jwt"
)
_OWNERS = frozenset(
    {
        *("self", "this", "cls", "args", "opts", "options", "params", "props", "ctx"),
        *("config", "cfg", "conf", "settings", "env", "os", "process", "var", "secrets"),
        *("req", "request", "response", "form", "data"),
    }
)
# People begin passwords with these far more often than they begin variables with them.
_BOASTS = frozenset({"my", "super", "top", "very", "change"})


def open_call(text: str, position: int) -> int | None:
    """Where the outermost call that is still open at `position` has its bracket."""
    opened: list[re.Match[str]] = []
    for bracket in _BRACKET.finditer(text, max(position - _CALL_REACH, 0), position):
        if bracket[0] == "(":
            opened.append(bracket)
        elif opened:
            opened.pop()
    return next((bracket.start() for bracket in opened if bracket["call"]), None)


def names_a_variable(lead: str, value: str, *, in_call: bool) -> bool:
    """`lead` is the name with its sign, such as `password = `, and `value` has no quotes."""
    found = _REFERENCE.match(value)
    if not found:
        return False
    path, after = found["path"], found["after"]
    if after in ("(", "["):
        # Digits are common in the names of functions, but a capital with them suggests a password.
        return path[0].islower() or not any(map(str.isdigit, path))
    words = [part.lower() for part in _PART.findall(path)]
    # A form's second field is `password2`, where `password123` is somebody's password.
    if len(words) > 1 and words[-1] in ("1", "2") and _CREDENTIAL.fullmatch(words[-2]):
        words.pop()
    if not _reads_as_words(words):
        return False
    if in_call or path == lead.rstrip(" :=>"):
        return True
    is_credential = _CREDENTIAL.fullmatch(words[-1]) is not None
    if not path.isidentifier():
        return is_credential or words[0] in _OWNERS
    # The second sign of `password==stored_password` is read as a sigil too.
    if found["sigil"]:
        return is_credential
    if words[0] in _BOASTS:
        return False
    # No token is made of words, so `progress_token: ProgressToken` names a type.
    if words[-1] == "token":
        return True
    # A settings file has `PASSWORD=db_secret`; code has spaces, or goes on after the name.
    if after.strip("!.:"):
        return is_credential or (after != ";" and "_" in path)
    return lead.endswith(("= ", "=> ")) and any(map(_CREDENTIAL.fullmatch, words))


def _reads_as_words(words: list[str]) -> bool:
    """Random letters split into many short parts, and have few vowels."""
    if not words or not all(word.isalpha() or word == "64" for word in words):
        return False
    unspeakable = sum(not re.search("[aeiouy]", word) or len(word) == 1 for word in words)
    return unspeakable <= 2 and all(len(word) <= 16 for word in words)
