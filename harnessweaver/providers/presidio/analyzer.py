"""Presidio's recogniser of names, set up so that it downloads nothing."""

import threading
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from typing import Any

import regex

from harnessweaver.errors import ProviderError
from harnessweaver.kit import require
from harnessweaver.providers.builtin import Span

# spaCy's memory grows with the length of a text, and Presidio's time with its square.
_PIECE_CHARACTERS = 5_000
# Pieces overlap by more than an address is long, so that one of them holds it whole.
_OVERLAP = 400
_RECOMMENDED = "en_core_web_md"
# The most accurate first.
_ENGLISH_MODELS = ("en_core_web_lg", _RECOMMENDED, "en_core_web_sm")
_UNUSED_PIPES = ("parser", "tagger", "attribute_ruler", "lemmatizer")
# Not the name in a placeholder, and no letter whose small form is longer than itself.
_CAPITALS = regex.compile(r"(?<![\w\[])[^\P{Lu}İ]{5,}\b")

_one_at_a_time = threading.Lock()


def find_names(text: str, entities: list[str], model: str | None) -> Iterator[Span]:
    # The models know "Stavanger" far better than "STAVANGER".
    calmed = _CAPITALS.sub(lambda word: word[0].capitalize(), text)
    with _one_at_a_time:
        analyzer = _analyzer(model)
        language = analyzer.supported_languages[0]
        found = analyzer.analyze(calmed, language, entities=entities)
    return (Span(name.start, name.end, name.entity_type, name.score) for name in found)


def pieces(text: str) -> Iterator[tuple[int, str]]:
    start = 0
    while len(text) - start > _PIECE_CHARACTERS:
        end = _break_before(text, start + _PIECE_CHARACTERS)
        yield start, text[start:end]
        start = _break_before(text, end - _OVERLAP)
    yield start, text[start:]


def _break_before(text: str, end: int) -> int:
    breaks = (text.rfind(mark, end - 500, end) + 1 for mark in ("\n", ". ", " "))
    return next(filter(None, breaks), end)


@cache
def _analyzer(chosen: str | None) -> Any:
    model = chosen or next(filter(find_spec, _ENGLISH_MODELS), _RECOMMENDED)
    presidio = require("presidio_analyzer", "presidio")
    try:
        pipeline = require("spacy", "presidio").load(model, exclude=_UNUSED_PIPES)
    except OSError:
        raise ProviderError(
            f"presidio.pii needs the spaCy model {model}. Install it with `python -m spacy "
            f"download {model}`, or set `model` to the absolute path of a model's folder.",
            not_installed=model,
        ) from None
    language = pipeline.lang
    labels = presidio.nlp_engine.NerModelConfiguration()
    labels.model_to_presidio_entity_mapping["FAC"] = "LOCATION"
    labels.labels_to_ignore = set(pipeline.pipe_labels.get("ner", ())).difference(
        labels.model_to_presidio_entity_mapping
    )
    # Left to itself the engine downloads a model, and the email recogniser a list of suffixes.
    engine = presidio.nlp_engine.SpacyNlpEngine(ner_model_configuration=labels)
    engine.nlp = {language: pipeline}
    names = presidio.predefined_recognizers.SpacyRecognizer(supported_language=language)
    registry = presidio.RecognizerRegistry([names], supported_languages=[language])
    return presidio.AnalyzerEngine(registry, engine, supported_languages=[language])
