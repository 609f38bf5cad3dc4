import pytest

from tests.support.guards import AWS_KEY, OPENAI_KEY, PRIVATE_KEY, checked, guard, redacted

SECRETS = guard("secrets.scan")


@pytest.mark.parametrize(
    ("kind", "sentence", "value"),
    [
        ("private_key", "Key:\n<>\nThanks", PRIVATE_KEY),
        ("private_key", "Cut off: <>", PRIVATE_KEY[:90]),
        ("aws_access_key", "id <>.", AWS_KEY),
        ("aws_access_key", "id <>.", AWS_KEY[:2] + "\u200b" + AWS_KEY[2:]),
        ("github_token", "<>", "ghp_" + "a1B2" * 9),
        ("github_token", "<>", "github_pat_" + "11AB_cd" * 9),
        ("slack_token", "use <> now", "xoxb" + "-1234567890-abcDEFghi"),
        ("anthropic_key", "use <> now", "sk-" + "ant-api03-" + "a1_B-" * 9),
        ("openai_key", "use <> now", OPENAI_KEY),
        ("openai_key", "use <> now", "sk-" + "a1B2" * 12),
        ("google_api_key", "?q=<>&x=1", "AIza" + "Sy-a1_B" * 5),
        ("jwt", "it is <> ok", "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"),
        ("credential_assignment", "DB_PASSWORD=<>\n", "swordfish"),
        ("credential_assignment", '{"api_key": "<>"}', "correct horse battery"),
        ("credential_assignment", "My password is <> ok", "hunter22"),
        ("credential_assignment", "aws_secret_access_key = <>", "wJalrXUtnFEMI/K7MDENG"),
        ("credential_assignment", "Authorization: Bearer <>", "a1b2c3d4e5f6a7b8c9"),
        ("credential_assignment", "postgres://app:<>@db/app", "swordfish"),
    ],
)
def test_blocks_and_offers_a_redaction(kind, sentence, value):
    result = checked(SECRETS, sentence.replace("<>", value))
    assert (result.action, result.reason) == ("block", f"Found {kind}.")
    assert result.content == sentence.replace("<>", "[SECRET]")


@pytest.mark.parametrize(
    "text",
    [
        "Your password is incorrect. Password: required. The secret is patience.",
        "Reset your password: https://example.com/reset",
        "Your password is case-sensitive, and the token is 6-digit.",
        "The secret: don't panic. Your API key is invalid/expired.",
        'max_tokens=100000, "next_page_token": "CiAKGjBpNDd2Nmp2", token: 123456',
        'password = os.environ["DB_PASSWORD"]; api_key=${API_KEY}; secret: <your secret>',
        "password=******** api_key=YOUR_API_KEY password: [SECRET]",
        "Our task-management-and-planning-overview and sk-learn-is-a-library-for-python",
        "-----BEGIN PUBLIC KEY-----\nMIIB\n-----END PUBLIC KEY-----",
    ],
)
def test_leaves_talk_about_secrets_alone(text):
    assert redacted(SECRETS, text) == text


def test_kinds_choose_what_is_found():
    only_aws = guard("secrets.scan", kinds=["aws_access_key"], replacement="#")
    assert redacted(only_aws, f"{AWS_KEY} {OPENAI_KEY}") == f"# {OPENAI_KEY}"


def test_an_ampersand_ends_a_password_only_before_another_parameter():
    secrets = guard("secrets.scan")
    assert redacted(secrets, "password=Tr0ub4dor&3 now") == "password=[SECRET] now"
    assert redacted(secrets, "?password=Tr0ub4dor&next=1") == "?password=[SECRET]&next=1"
