"""Reads rows that release 0.1 stored, where one control character stands for a common phrase.

JSON escapes control characters, so a row in plain JSON holds none and is read unchanged.
"""

# The first phrase was written as U+0001, the second as U+0002 and so on, so keep their order.
_PHRASES = (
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


def spell_out(text: str) -> str:
    if text.isprintable():
        return text
    for number, phrase in enumerate(_PHRASES, 1):
        text = text.replace(chr(number), phrase)
    return text


def spellings_of(word: str) -> list[str]:
    """A row that holds the word holds one of these."""
    return [word, *(chr(number) for number, phrase in enumerate(_PHRASES, 1) if word in phrase)]
