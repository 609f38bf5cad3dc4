"""The built-in routing stages, and the embedder that needs no model."""

from harnessweaver.providers.builtin.routing.hashing import HashingEmbedder
from harnessweaver.providers.builtin.routing.lexical import LexicalDecider
from harnessweaver.providers.builtin.routing.llm import LlmDecider
from harnessweaver.providers.builtin.routing.rules import RulesDecider
from harnessweaver.providers.builtin.routing.semantic import SemanticDecider

PROVIDERS: tuple[type, ...] = (
    RulesDecider,
    LexicalDecider,
    SemanticDecider,
    LlmDecider,
    HashingEmbedder,
)
