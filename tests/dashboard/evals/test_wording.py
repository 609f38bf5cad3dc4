import pytest

from dashboard.evals.wording import first_control_in, in_plain_words


@pytest.mark.parametrize(
    ("text", "control", "plain"),
    [
        ("policy.rules[cap] blocks", "policy.rules[cap]", "The policy rule “cap” blocks"),
        ("governor blocks", "governor", "The tool governor blocks"),
        ("Once, tools.judge blocked", "tools.judge", "Once, the tool judge blocked"),
        ("The model asks for policy, shop.pay", None, "The model asks for policy, shop.pay"),
    ],
)
def test_a_control_is_found_by_its_path_whatever_the_words_around_it(text, control, plain):
    assert (first_control_in(text), in_plain_words(text)) == (control, plain)
