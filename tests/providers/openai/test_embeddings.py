import pytest

from harnessweaver.errors import ProviderError
from harnessweaver.providers.openai.embeddings import EmbeddingsConfig, OpenAIEmbeddings
from tests.support.modelserver import Raw


@pytest.fixture
async def embedder(server):
    built = OpenAIEmbeddings(EmbeddingsConfig(base_url=server.base_url("openai"), batch_size=2))
    yield built
    await built.aclose()


def lengths_in_reverse(received):
    rows = [{"index": n, "embedding": [len(text)]} for n, text in enumerate(received.body["input"])]
    return Raw({"data": rows[::-1]})


async def test_vectors_keep_the_order_of_the_texts_across_batches(server, embedder):
    server.script(lengths_in_reverse)
    assert await embedder.embed([]) == []
    assert await embedder.embed(["aaa", "bb", ""]) == [[3.0], [2.0], [1.0]]
    assert [request.path for request in server.requests] == ["/v1/embeddings"] * 2


@pytest.mark.parametrize("reply", [Raw({"data": []}), Raw({}, 500), Raw("nonsense")])
async def test_a_bad_answer_is_a_provider_error(server, embedder, reply):
    server.script(reply)
    with pytest.raises(ProviderError):
        await embedder.embed(["a"])


async def test_test_mode_refuses(embedder, monkeypatch):
    monkeypatch.setenv("HARNESSWEAVER_TEST_MODE", "1")
    with pytest.raises(ProviderError, match="test mode"):
        await embedder.embed(["a"])
