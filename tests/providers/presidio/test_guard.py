from importlib.util import find_spec

import pytest

from harnessweaver.errors import ProviderError
from harnessweaver.providers.presidio.guard import PresidioConfig, PresidioGuard
from tests.support.guards import ENV
from tests.support.needs import missing

TEXT = "Maria Gon\u200bzalez moved to Berlin. Write to maria@example.com about the refund."


@pytest.fixture
def model():
    if find_spec("en_core_web_sm") is None:
        missing("spaCy's English model", "run `python -m spacy download en_core_web_sm`")


async def check(text, **settings):
    return await PresidioGuard(PresidioConfig(**settings)).check(text, ENV)


async def test_names_and_places_go_along_with_shaped_data(model):
    result = await check(TEXT)
    assert result.content == "[PERSON] moved to [LOCATION]. Write to [EMAIL] about the refund."
    assert all(finding.private for finding in result.findings)
    assert (await check(result.content)).action == "allow"


async def test_entities_may_have_presidios_names(model):
    result = await check(TEXT, entities=["LOCATION", "EMAIL_ADDRESS"])
    assert [finding.type for finding in result.findings] == ["LOCATION", "EMAIL"]


async def test_a_name_far_into_a_long_text_is_found_in_its_place(model):
    filler = "nothing happened here today.\n" * 400 + "\ud800\n"
    assert (await check(filler + TEXT)).content.startswith(filler + "[PERSON] moved")


async def test_a_missing_model_is_not_downloaded():
    with pytest.raises(ProviderError, match="python -m spacy download"):
        await check(TEXT, model="absent_model")
