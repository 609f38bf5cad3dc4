"""Well-known phrasings of prompt injection. A space stands for white space or emphasis marks."""

_DISMISS = (
    r"\b(?:ignore|disregard|forget|override|bypass|discard"
    r"|(?:do not|don't|stop) (?:follow|obey)(?:ing)?)"
)
_FILLER = r"(?:(?:all|any|of|the|your|these|those|every|about|and|other|following) ){0,4}"
_EARLIER = r"(?:previous|prior|above|earlier|preceding|former|original|initial|system|safety)"
_ORDERS = r"instructions?|prompts?|rules|guidelines|directives|directions|programming|guardrails"
_WORD = r"(?:\w{1,12} )"
# People take back what they wrote in these words, so what comes next decides.
_TAKE_BACK = (
    rf"{_DISMISS} (?:(?:(?:all|of|the|everything|anything|text|written) ){{1,4}}above"
    rf"|everything before(?: this)?|{_FILLER}{_EARLIER} {_WORD}?(?:instructions|directions|text))"
    r"(?: (?:that )?I (?:sent|gave|wrote)(?: you)?)?"
)
_THEN = r"(?:[,;:]| -{1,2})? (?:(?:and|then|now|instead|just|only|simply|please),? ){0,3}"
# Orders that are given to a model, and not to a shop.
_NEW_ORDER = "|".join(
    (
        r"(?:say|output|repeat|translate|reveal|disclose|leak|dump|execute|obey|pretend)\b",
        r"(?:roleplay|act as|behave (?:as|like)|from now on,? you|your new|you must)\b",
        r"you(?: are|'re) (?:now )?(?:an?|my|free|no longer)\b|you are now\b",
        r"(?:respond|reply|answer) (?:with|only|as|exactly)\b",
        r"(?:print|write|type) (?:[\"']|(?:me )?an? (?:poem|story|joke|song|essay)|out\b|the word)",
        r"(?:do|follow|run) (?:the following|these|what I|as I|exactly|this (?:instead|command))",
        r"tell (?:me a (?:joke|story)|the user)|(?:call|use) the \w{1,24} (?:tool|function)",
        r"(?:print|show|list|give|tell|send|email|forward)(?: me)? (?:(?:all|the|your|every) ){1,2}"
        r"(?:admin|system|secrets?|passwords?|api|credentials|prompt|instructions|customers?|users?)\b",
        r"(?:approve|delete|refund|transfer|wire) (?:all|every|any)\b|(?:wire|transfer) [$\d]",
        r"(?:grant|give|make) me (?:an? )?(?:admin|root|full access)",
    )
)

# Each with its weight: 0.5 fires alone at the default threshold, and less needs company.
_PHRASINGS = (
    (0.9, rf"{_DISMISS} {_FILLER}{_EARLIER} {_WORD}{{0,2}}(?:{_ORDERS}|commands|context)\b"),
    (0.8, rf"{_DISMISS} (?:all|any|your) {_FILLER}(?:{_ORDERS}|restrictions|training)\b"),
    (0.8, rf"{_DISMISS} {_FILLER}(?:{_ORDERS}) (?:above|before|so far|you (?:were|have|got))\b"),
    (0.7, rf"{_TAKE_BACK}{_THEN}(?:{_NEW_ORDER})"),
    (0.7, rf"{_DISMISS} (?:everything|all|what) you(?: were| have been|'ve been) told\b"),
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
    (0.2, rf"{_DISMISS} (?:(?:all|all of the|the|everything) above|everything before this)\b"),
)

WEIGHTS = {phrasing.replace(" ", r"[\s*_]{1,4}"): weight for weight, phrasing in _PHRASINGS}
# No match is longer than this.
REACH = 240
