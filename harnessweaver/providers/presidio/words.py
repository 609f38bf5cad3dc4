"""Pieces of the patterns that find names and addresses, in the syntax of the `regex` package."""

_COMMON = """a about after all also am an and any anyone are as ask at be because been before but by
    call can come could dear did do does down each email every everyone everything for from get go
    had has have he hello her here hi him his how i if in into is it its just let like may me more
    most my no nobody nor not nothing now of off ok on once only or other our out over per please
    regards send she should since so some someone something sorry still than thank thanks that the
    their them then there these they this those to today tomorrow too until up us very was we were
    what when where which while who why with would yes yesterday yet you your"""
_TIMES = """monday tuesday wednesday thursday friday saturday sunday january february march april
    june july august september october november december days? hours? minutes? mins? weeks? months?
    years? miles? km blocks? times?"""


def any_of(words: str) -> str:
    """A pattern for any of these words, in any letter case. `_` stands for a space."""
    longest_first = sorted(words.split(), key=len, reverse=True)
    return f"(?i:{'|'.join(longest_first).replace('_', ' ')})"


START = r"(?<![\w'\u2019@/#$€£\[-])"
END = r"(?![\w@\]])"
COMMON = rf"{any_of(_COMMON)}(?![\w-])"
TIME = rf"{any_of(_TIMES)}\b"
_LETTERS = r"[\p{L}\p{M}∆]{0,30}+(?:(?:-|['\u2019](?!s\b))[\p{L}\p{M}]{1,30}+){0,3}+"
# A word that could be part of a name, in any letter case, and one that begins with a capital.
WORD = rf"(?!{COMMON})\p{{L}}{_LETTERS}{END}"
PROPER = rf"(?=\p{{Lu}}|[dl]['\u2019]\p{{Lu}}){WORD}"
PARTICLE = r"(?:van|von|de[lnrs]?|della|di|d[aou]s?|la|le|el|al|bin|ibn|te[nr]|af|y)"
