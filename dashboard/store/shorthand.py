"""Writes the phrases that every step's JSON repeats as one control character each.

JSON escapes control characters, so nothing in it can be mistaken for one of these. It takes a
quarter off a step's rows, and unlike compression it leaves them text that can be searched.
"""

# Stored rows depend on each phrase's place. There is room for 31 in all.
_IN_ENTRIES = (
    '","model","',
    '",{"text":"',
    '","tool_calls":[{"id":"',
    '","name":"',
    '","arguments":{"',
    '],"usage":{"input_tokens":',
    ':start0","intent","',
    '","tool","',
    '",{"call_id":"',
    '","output":',
    '",null]]',
    '[1,["#',
)
_IN_EVENTS = (
    ',{"place":"#',
    '","tool":"',
    '","model":"',
    '","duration_ms":',
    ',"input_tokens":',
    ',"output_tokens":',
    ',"cost_usd":',
    ',"finish_reason":"',
    ',"tools":["',
    '","key":"hw_',
    ',"outcome":"done"},null,"note","side_effect"]',
    '"},"model.before"]',
    '},"model.after"]',
    '"},"tool.before"]',
    '},"tool.after"]',
)
_MARKS = [(phrase, chr(number)) for number, phrase in enumerate(_IN_ENTRIES + _IN_EVENTS, 1)]
ENTRY_MARKS, EVENT_MARKS = _MARKS[: len(_IN_ENTRIES)], _MARKS[len(_IN_ENTRIES) :]


def shorten(text: str, marks: list[tuple[str, str]]) -> str:
    for phrase, mark in marks:
        text = text.replace(phrase, mark)
    return text


def spell_out(text: str) -> str:
    for phrase, mark in _MARKS:
        if mark in text:
            text = text.replace(mark, phrase)
    return text
