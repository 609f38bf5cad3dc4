import random
from itertools import pairwise

import pytest

from harnessweaver.wire.thinking import ThinkingFilter


@pytest.mark.parametrize(
    ("text", "expects_json", "visible"),
    [
        ("<think>500</think>5", False, "5"),
        ("\n <think>a</think>\n\n<think>b</think> Five. ", False, "Five. "),
        ("<think>never closed </thin", False, ""),
        ("Write <think> and </think>.", False, "Write <think> and </think>."),
        ("  <thin ice", False, "  <thin ice"),
        (" <thin", False, " <thin"),
        ('maybe {"usd": 500}</think>\n{"usd": 5}', True, '{"usd": 5}'),
        ('Here you are: {"usd": 5}', True, 'Here you are: {"usd": 5}'),
        ('{"tag": "</think>"}', True, '{"tag": "</think>"}'),
    ],
)
def test_the_same_text_is_visible_however_it_is_cut(text, expects_json, visible):
    chance = random.Random(1)
    for pieces in range(len(text)):
        cuts = [0, *sorted(chance.sample(range(len(text)), pieces)), len(text)]
        thinking = ThinkingFilter(expects_json=expects_json)
        shown = [thinking.feed(text[start:end]) for start, end in pairwise(cuts)]
        assert "".join(shown) + thinking.finish() == visible
