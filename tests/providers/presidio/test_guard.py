from importlib.util import find_spec

import pytest

from benchmarks.names import NAMES, held_out
from benchmarks.pii import accuracy
from harnessweaver.errors import ProviderError
from harnessweaver.providers.presidio.guard import PresidioConfig, PresidioGuard
from harnessweaver.providers.presidio.rules import with_rules
from tests.support.guards import ENV
from tests.support.needs import missing
from tests.support.publicdata import public_data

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


@pytest.mark.parametrize(
    "address",
    [
        "221B Baker Street, London NW1 6XE",
        "1600 Pennsylvania Avenue NW, Washington, DC 20500",
        "350 5th Ave, Suite 3300, New York, NY 10118-0110",
        "Flat 4, 18 Orchard Close, Leeds LS6 2AB",
        "742 Evergreen Terrace\nSpringfield, OR 97477",
        "55 Front St. W, Toronto, ON M5J 1E6",
        "12 elm street, portland",
        "Hauptstraße 5, 10115 Berlin",
        "Am Markt 12, 28195 Bremen",
        "Keizersgracht 123, Amsterdam",
        "12 rue de la Paix, 75002 Paris",
        "Via Roma 10, 00184 Roma",
        "Calle de Alcalá, 48, 28014 Madrid",
        "ul. Długa 7, 80-827 Gdańsk",
        "P.O. Box 1234, Austin, TX 78701",
        "PSC 802, Box 74\nAPO AE 09499",
        "the corner of Elm Street and Pine Road",
    ],
)
async def test_an_address_goes_whole(model, address):
    result = await check(f"It went missing near {address}. Order 12 was in it.")
    assert result.content == "It went missing near [LOCATION]. Order 12 was in it."


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("my name is hleb sasi, and it is late", "my name is [PERSON], and it is late"),
        ("It broke.\n\nRegards,\nVirpi", "It broke.\n\nRegards,\n[PERSON]"),
        ("I spoke to Ms. van der Berg.", "I spoke to [PERSON]."),
        ("Ask for Ciset. It was Ciset's idea.", "Ask for [PERSON]. It was [PERSON]'s idea."),
        ("Satu Elomo\nPuruntie 82\nPhone: none", "[PERSON]\n[LOCATION]\nPhone: none"),
        ("I live in Ullaste, zip code 79601.", "I live in [LOCATION], zip code [LOCATION]."),
    ],
)
async def test_the_words_around_a_name_give_it_away(model, text, left):
    assert (await check(text)).content == left


@pytest.mark.parametrize(
    "text",
    [
        "Refund order 1042 for 2 Large Mugs, shipped to me on March 3.",
        "It is a 2 hour drive, 3 miles down the road, to a 5 star place.",
        "The error is on Page 12, and the train is at Platform 9.",
        "Dear Customer Support, I am in Settings and Plan B Is gone.",
        "Hi Team, the meeting is on Friday 13 in Room 4.",
        "We ship to 40 countries, and the sale is at 20 USD.",
        "The test suite 3 failed, and unit 5 is flat.",
    ],
)
def test_the_rules_leave_business_text_alone(text):
    assert with_rules(text, []) == []


async def test_an_address_is_whole_wherever_a_long_text_is_divided(model):
    address = "Puruntie 82\nApt. 595\nLappeenranta\nFinland 53650"
    for before in (4_960, 4_975):
        result = await check(f"{'.' * before} {address}. {'.' * 500}")
        assert result.content.strip(". ") == "[LOCATION]"


@pytest.mark.parametrize(
    ("key", "value", "left"),
    [
        ("firstName", "hleb", "[PERSON]"),
        ("address_line_2", "second door", "[LOCATION]"),
        ("phone", "4155550132", "[PHONE]"),
        ("last_name", "[PERSON]", None),
        ("name", "a new kettle", None),
    ],
)
async def test_a_field_is_read_with_its_name(model, key, value, left):
    assert (await PresidioGuard(PresidioConfig()).check_under_keys(value, [key])).content == left


def test_recall_and_precision_on_the_held_out_half_of_public_data():
    if find_spec("en_core_web_md") is None:
        missing("spaCy's medium English model", "run `python -m spacy download en_core_web_md`")
    sentences = held_out(public_data("pii/sentences.jsonl"))
    found = accuracy(sentences, PresidioGuard(PresidioConfig(entities=NAMES)).spans)
    assert found.recall >= 0.90
    assert found.precision >= 0.90


async def test_a_missing_model_is_not_downloaded():
    with pytest.raises(ProviderError, match="python -m spacy download"):
        await check(TEXT, model="absent_model")
