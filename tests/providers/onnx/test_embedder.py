import asyncio
import math
from operator import mul

import pytest

from benchmarks.routing import STAGES, trials_of
from harnessweaver.errors import ProviderError
from harnessweaver.evals.thresholds import best_score
from harnessweaver.providers.onnx import embedder
from harnessweaver.providers.onnx.embedder import OnnxConfig, OnnxEmbedder
from harnessweaver.providers.onnx.files import files_from_hub
from tests.support.needs import missing
from tests.support.publicdata import public_data


@pytest.fixture(scope="module")
def files():
    try:
        return files_from_hub(OnnxConfig().model, None)
    except ProviderError:
        missing(
            "all-MiniLM-L6-v2",
            "run `hf download Xenova/all-MiniLM-L6-v2 tokenizer.json onnx/model.onnx`",
        )


async def test_a_folder_is_loaded_once_and_near_meanings_lie_near(files):
    model = OnnxEmbedder(OnnxConfig(folder=files.tokenizer.parent))
    loads = embedder._load.cache_info().misses
    texts = [
        "I want my money back",
        "Please refund me",
        "It is raining",
        "",
        "\ud800" + "a " * 9_000,
    ]
    vectors, (alone,) = await asyncio.gather(model.embed(texts), model.embed(texts[:1]))
    assert embedder._load.cache_info().misses == loads + 1
    assert [math.hypot(*vector) for vector in vectors] == pytest.approx([1] * 5, abs=1e-5)
    assert alone == pytest.approx(vectors[0], abs=1e-4)
    assert sum(map(mul, alone, vectors[1])) > 0.5 > sum(map(mul, alone, vectors[2]))


async def test_accuracy_on_public_intents(files):
    trials = await trials_of(STAGES["semantic, onnx.embedder"], public_data("intents"))
    assert best_score(trials).accuracy >= 0.95


@pytest.mark.parametrize(("model", "test_mode"), [("nobody/nothing", "1"), ("not a name", "0")])
async def test_a_model_that_cannot_be_downloaded_says_how_to_use_a_folder(
    monkeypatch, model, test_mode
):
    monkeypatch.setenv("HARNESSWEAVER_TEST_MODE", test_mode)
    with pytest.raises(ProviderError, match=r"could not be downloaded .* folder: path/to/model"):
        await OnnxEmbedder(OnnxConfig(model=model)).embed(["hello"])


async def test_a_folder_without_a_sound_model_is_named(tmp_path):
    model = OnnxEmbedder(OnnxConfig(folder=tmp_path))
    with pytest.raises(ProviderError, match=r"model\.onnx is not in"):
        await model.embed(["hello"])
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("cut short")
    with pytest.raises(ProviderError, match="damaged or incomplete"):
        await model.embed(["hello"])
