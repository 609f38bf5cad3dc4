"""Presidio's recogniser of names, set up so that it downloads nothing."""

import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

from harnessweaver.errors import ProviderError
from harnessweaver.kit import require
from harnessweaver.providers.builtin import Span

# spaCy's memory grows with the length of a text, and Presidio's time with its square.
_PIECE_CHARACTERS = 4_000
_UNUSED_PIPES = ("parser", "tagger", "attribute_ruler", "lemmatizer")

_one_at_a_time = threading.Lock()


def find_names(text: str, entities: list[str], model: str, threshold: float) -> Iterator[Span]:
    with _one_at_a_time:
        analyzer = _analyzer(model)
        language = analyzer.supported_languages[0]
        found = analyzer.analyze(text, language, entities=entities, score_threshold=threshold)
    return (Span(name.start, name.end, name.entity_type, name.score) for name in found)


def pieces(text: str) -> Iterator[tuple[int, str]]:
    start = 0
    while start < len(text):
        end = start + _PIECE_CHARACTERS
        if end < len(text):
            breaks = (text.rfind(mark, end - 1_000, end) + 1 for mark in ("\n", ". ", " "))
            end = next(filter(None, breaks), end)
        yield start, text[start:end]
        start = end


@cache
def _analyzer(model: str) -> Any:
    presidio = require("presidio_analyzer", "presidio")
    try:
        pipeline = require("spacy", "presidio").load(model, exclude=_UNUSED_PIPES)
    except OSError:
        raise ProviderError(
            f"presidio.pii needs the spaCy model {model}. Install it with `python -m spacy "
            "download en_core_web_sm`, or set `model` to the absolute path of a model's folder.",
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
