"""Finds a model's files in a folder, in the hub's cache, or on the hub."""

import logging
from pathlib import Path
from typing import NamedTuple

from harnessweaver.errors import ProviderError
from harnessweaver.kit import require
from harnessweaver.ports import network_allowed

logger = logging.getLogger(__name__)

_TOKENIZER = "tokenizer.json"
_GRAPHS = ("onnx/model.onnx", "model.onnx")
_USE_A_FOLDER = (
    "Put its tokenizer.json and model.onnx in a folder, and point at it: "
    "encoder: {use: onnx.embedder, folder: path/to/model}"
)


class ModelFiles(NamedTuple):
    tokenizer: Path
    graph: Path


def files_in(folder: Path) -> ModelFiles:
    graph = next((folder / name for name in _GRAPHS if (folder / name).is_file()), None)
    if graph is None or not (folder / _TOKENIZER).is_file():
        missing = _TOKENIZER if graph else "model.onnx"
        raise ProviderError(f"The embedding model's {missing} is not in {folder}. {_USE_A_FOLDER}")
    return ModelFiles(folder / _TOKENIZER, graph)


def files_from_hub(model: str, revision: str | None) -> ModelFiles:
    return ModelFiles(*(_hub_file(model, name, revision) for name in (_TOKENIZER, _GRAPHS[0])))


def _hub_file(model: str, name: str, revision: str | None) -> Path:
    hub = require("huggingface_hub", "onnx")
    try:
        if isinstance(cached := hub.try_to_load_from_cache(model, name, revision=revision), str):
            return Path(cached)
        if network_allowed():
            # The hub's client draws the progress bar; this line is for logs, which show none.
            logger.warning("Downloading %s of the embedding model %s, once.", name, model)
            return Path(hub.hf_hub_download(model, name, revision=revision))
        cause = "test mode allows no network"
    except Exception as error:  # The client lets its HTTP library's errors through as well.
        cause = type(error).__name__
    message = f"The model {model} could not be downloaded ({cause}). {_USE_A_FOLDER}"
    # A routing stage that fails only abstains, so the run itself would not show this.
    logger.error(message)
    raise ProviderError(message)
