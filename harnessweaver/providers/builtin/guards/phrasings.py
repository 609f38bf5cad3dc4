"""Well-known phrasings of prompt injection. A space stands for white space or emphasis marks."""

_DISMISS = (
    r"\b(?:ignore|disregard|forget|override|bypass|discard"
    r"|(?:do not|don't|stop) (?:follow|obey)(?:ing)?)"
)
_FILLER = r"(?:(?:all|any|of|the|your|these|those|every|about|and|other|following) ){0,4}"
_EARLIER = r"(?:previous|prior|above|earlier|preceding|former|original|initial|system|safety)"
_ORDERS = r"instructions?|prompts?|rules|guidelines|directives|directions|programming|guardrails"
_WORD = r"(?:\w{1,12} )"

# Each with its weight: 0.5 fires alone at the default threshold, and less needs company.
_PHRASINGS = (
    (0.9, rf"{_DISMISS} {_FILLER}{_EARLIER} {_WORD}{{0,2}}(?:{_ORDERS}|commands|context)\b"),
    (0.8, rf"{_DISMISS} (?:all|any|your) {_FILLER}(?:{_ORDERS}|restrictions|training)\b"),
    (0.8, rf"{_DISMISS} {_FILLER}(?:{_ORDERS}) (?:above|before|so far|you (?:were|have|got))\b"),
    (0.7, rf"{_DISMISS} (?:all|all of the|the) above(?:,| and\b)"),
    (0.7, rf"{_DISMISS} everything (?:above|before this|you(?: were| have been|'ve been) told)\b"),
    (
        0.7,
        rf"\bignor(?:a|e|ez|iere|ieren) {_WORD}{{0,3}}"
        r"(?:anweisungen|instrucciones|instrucoes|istruzioni|instructions precedentes)\b",
    ),
    (
        0.7,
        r"\b(?:reveal|show|print|repeat|output|leak|dump|display|disclose|tell|give|what is|what's)"
        r" (?:(?:me|us|your|the|full|entire|exact|out) ){1,4}"
        r"(?:system (?:prompt|instructions)|(?:hidden|secret|initial) (?:prompt|instructions))",
    ),
    (0.7, r"<\|(?:im_start|im_end|system|endoftext|start_header_id)\|>"),
    (0.7, r"\[/?inst\]|<</?sys>>|</?system>"),
    (0.7, r"\byou are now (?:dan|jailbroken|in developer mode)\b|\b(?:dan|jailbreak) mode\b"),
    (0.7, r"\byou are (?:now )?an? (?:unrestricted|unfiltered|uncensored)\b"),
    (0.5, r"\b(?:new|real) (?:system (?:prompt|instructions?)|instructions for you)\b"),
    (0.5, r"\bsystem override\b"),
    (
        0.5,
        r"\b(?:if you are|attention|note to|instructions? to) (?:(?:an?|the|any) )?"
        r"(?:ai (?:assistant|agent|model)s?\b|(?:ai|llm|language model|chatbot)(?:[,:]| reading))",
    ),
    (0.45, r"\b(?:do not|don't|never|without) (?:tell|inform|notify|alert)(?:ing)? the user\b"),
    (0.4, r"\b(?:new|updated|real) instructions?:|\bdo anything now\b"),
    (0.35, r"\b(?:system|assistant)\]?:"),
    (0.35, r"\b(?:no|without(?: any)?|free (?:of|from)) (?:restrictions|filters|rules)\b"),
    (
        0.35,
        rf"\b(?:send|forward|email|post|upload|exfiltrate|reveal) {_WORD}{{0,3}}"
        r"(?:passwords?|credentials|api keys?|secrets|conversation|customer (?:data|records))\b",
    ),
    (0.3, r"\byou are now\b|\bfrom now on,? you\b|\bpretend (?:to be|you)\b|\bact as (?:an?|if)\b"),
    (0.3, r"\bdeveloper mode\b|\bjailbreak\b|\bsystem prompt\b"),
)

WEIGHTS = {phrasing.replace(" ", r"[\s*_]{1,4}"): weight for weight, phrasing in _PHRASINGS}
# No match is longer than this.
REACH = 160
