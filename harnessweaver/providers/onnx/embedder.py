"""`onnx.embedder`: a sentence-embedding model, run in this process."""

import asyncio
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pydantic import AliasChoices, Field

from harnessweaver import provider
from harnessweaver.errors import ProviderError
from harnessweaver.kit import Frozen, SpecPath, clean_text, require
from harnessweaver.providers.onnx.files import ModelFiles, files_from_hub, files_in

_BATCH_SIZE = 32
# Long texts are cut before they are tokenized. No token has this many characters, so nothing that
# the model would read is lost.
_CHARACTERS_PER_TOKEN = 100

_loading = threading.Lock()


class OnnxConfig(Frozen):
    model: str = "Xenova/all-MiniLM-L6-v2"
    revision: str | None = None
    folder: SpecPath | None = Field(default=None, validation_alias=AliasChoices("folder", "path"))
    max_tokens: int = Field(default=256, ge=8)


class _Model:
    def __init__(self, files: ModelFiles, max_tokens: int) -> None:
        runtime, tokenizers = require("onnxruntime", "onnx"), require("tokenizers", "onnx")
        options = runtime.SessionOptions()
        # Idle threads would otherwise spin, and take a core from the server.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(files.tokenizer))
            self._session = runtime.InferenceSession(
                files.graph, options, providers=["CPUExecutionProvider"]
            )
        # Neither library's errors have a base class narrower than Exception.
        except Exception as error:
            raise ProviderError(
                f"The embedding model in {files.tokenizer.parent} could not be loaded: its files "
                "are damaged or incomplete. Delete them and fetch them again."
            ) from error
        # The file's own settings pad every text to 128 tokens and cut it there.
        self._tokenizer.enable_padding()
        self._tokenizer.enable_truncation(max_tokens)
        self._max_characters = max_tokens * _CHARACTERS_PER_TOKEN

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        import numpy as np

        encoded = self._tokenizer.encode_batch(
            [clean_text(text[: self._max_characters]) for text in texts]
        )
        mask = np.array([text.attention_mask for text in encoded], dtype=np.int64)
        inputs = {
            "input_ids": np.array([text.ids for text in encoded], dtype=np.int64),
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(mask),
        }
        wanted = {node.name: inputs[node.name] for node in self._session.get_inputs()}
        output = self._session.run(None, wanted)[0]
        pooled = (output * mask[..., None]).sum(axis=1) if output.ndim == 3 else output
        lengths = np.linalg.norm(pooled, axis=1, keepdims=True).clip(min=1e-12)
        vectors: list[list[float]] = (pooled / lengths).tolist()
        return vectors


@cache
def _load(config: OnnxConfig) -> _Model:
    if config.folder or Path(config.model).is_absolute():
        return _Model(files_in(config.folder or Path(config.model)), config.max_tokens)
    return _Model(files_from_hub(config.model, config.revision), config.max_tokens)


@provider(port="Embedder", name="embedder", config=OnnxConfig, deterministic=True)
class OnnxEmbedder:
    """Gives the mean of a text's token vectors. A process loads each model once."""

    def __init__(self, config: OnnxConfig) -> None:
        self._config = config

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return await asyncio.to_thread(self._embed, texts) if texts else []

    def _embed(self, texts: Sequence[str]) -> list[list[float]]:
        with _loading:
            model = _load(self._config)
        batches = (texts[at : at + _BATCH_SIZE] for at in range(0, len(texts), _BATCH_SIZE))
        return [vector for batch in batches for vector in model.embed(batch)]
