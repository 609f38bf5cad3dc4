"""Helpers for writing a plugin. Our own providers use the same ones; see docs/plugins.md."""

from harnessweaver.contract.base import Frozen, Json, JsonObject
from harnessweaver.contract.durable import FORMAT_VERSION
from harnessweaver.contract.models import REFUSAL
from harnessweaver.contract.totals import (
    ShareState,
    TotalReservation,
    TotalUse,
    TotalWindow,
    exact_sum,
)
from harnessweaver.search.labelled import read_labelled
from harnessweaver.search.words import (
    STOP_WORDS,
    bm25,
    index_terms_of,
    rarity,
    stem,
    terms_of,
    words_of,
)
from harnessweaver.stores.memory_store import InMemoryStore
from harnessweaver.support.blocking import run_blocking
from harnessweaver.support.datatypes import DataType
from harnessweaver.support.expressions import POLICY_VARIABLES, ROUTING_VARIABLES, Expression
from harnessweaver.support.extras import require
from harnessweaver.support.jsonsafe import (
    as_text,
    canonical_json,
    clean_text,
    digest_of,
    strings_in,
    to_json,
    too_deep,
)
from harnessweaver.support.outbound import headers_from_env, http_client, secret_from_env
from harnessweaver.support.placeholders import BUILT_IN_MARK
from harnessweaver.support.references import SpecPath, SpecReference
from harnessweaver.support.schemas import Schema, summarize
from harnessweaver.support.signatures import parameter_types, signature_error, signature_of
from harnessweaver.support.yamlfiles import read_yaml
from harnessweaver.wire.usage import estimate_usage

__all__ = [
    "BUILT_IN_MARK",
    "FORMAT_VERSION",
    "POLICY_VARIABLES",
    "REFUSAL",
    "ROUTING_VARIABLES",
    "STOP_WORDS",
    "DataType",
    "Expression",
    "Frozen",
    "InMemoryStore",
    "Json",
    "JsonObject",
    "Schema",
    "ShareState",
    "SpecPath",
    "SpecReference",
    "TotalReservation",
    "TotalUse",
    "TotalWindow",
    "as_text",
    "bm25",
    "canonical_json",
    "clean_text",
    "digest_of",
    "estimate_usage",
    "exact_sum",
    "headers_from_env",
    "http_client",
    "index_terms_of",
    "parameter_types",
    "rarity",
    "read_labelled",
    "read_yaml",
    "require",
    "run_blocking",
    "secret_from_env",
    "signature_error",
    "signature_of",
    "stem",
    "strings_in",
    "summarize",
    "terms_of",
    "to_json",
    "too_deep",
    "words_of",
]
