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
        ("stripe_key", "Use <>.", "sk_" + "live_" + "a1B2" * 6),
        ("stripe_key", "Use <>.", "rk_" + "test_" + "a1B2" * 24),
        ("stripe_key", "Signed with <>", "whsec" + "_" + "a1B2" * 8),
        ("gitlab_token", "(<>)", "glpat" + "-a1B2_" * 4),
        ("sendgrid_key", "<>", "SG." + "a1B2-" * 4 + "ab." + "c3D4_" * 8 + "abc"),
        ("npm_token", "<>", "npm_" + "a1B2" * 9),
        ("pypi_token", "<>", "pypi-" + "AgEIcHlwaS5vcmc" + "a1B2-" * 12),
        ("huggingface_token", "<>", "hf_" + "aBcD" * 8 + "ef"),
        ("service_token", "<>", "shpat" + "_" + "a1b2" * 8),
        ("service_token", "<>", "dop_" + "v1_" + "a1b2" * 16),
        ("service_token", "<>", "GOCSPX" + "-a1B2_cD" * 4),
        ("service_token", "<>", "hvs" + "." + "a1B2" * 6),
        ("service_token", "/<>/getMe", "bot123456789:" + "AA" + "a1B" * 11),
        ("credential_assignment", 'connect(password="<>")', "password1"),
        ("credential_assignment", "connect(host=h, password=<>)", "hunter2!x"),
        ("credential_assignment", "User(name=ada, password=<>, age=3)", "hunter22"),
        ("credential_assignment", "Client(api_key=<>);", "xKqPzLmWvBtR"),
        ("credential_assignment", "POSTGRES_PASSWORD=<>", "password"),
        ("credential_assignment", "password=<>", "super_secret"),
        ("credential_assignment", "password = <>", "my_secret_password"),
        ("credential_assignment", "password = <>", "password123"),
        ("credential_assignment", "password: <>", "correct.horse.battery"),
        ("credential_assignment", "f(x) failed for password=<> today", "swordfish"),
        ("credential_assignment", '{"password": "<>"}', "abc(123)xyz"),
        ("credential_assignment", r"{\"password\": \"<>\"}", "hunter2!x"),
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


@pytest.mark.parametrize(
    "code",
    [
        "connect(password=password)",
        "connect(host=host, password=db_password, port=5432)",
        "connect(user=user,password=password,port=port)",
        "login(get_user(), password=supplied)",
        "connect(\n    host=host,\n    password=from_vault,\n)",
        "client = OpenAI(api_key=api_key)",
        "Client(token=accessToken, secret=CLIENT_SECRET)",
        "check(password=password2)",
        "self.password = password",
        "self.api_key = api_key or default",
        "password = new_password",
        "SECRET_KEY = settings.SECRET_KEY",
        "password=args.password",
        "const apiKey = process.env.OPENAI_API_KEY;",
        "const login = { user: name, password: userPassword };",
        "password: req.body.password,",
        "secret = base64.b64decode(raw)",
        "$password = $_POST['password'];",
        "'password' => $password,",
        "UPDATE users SET password=:password WHERE id=:id",
        "PASSWORD=$(cat /run/secrets/db) API_KEY=%API_KEY%",
        "if password==stored_password:",
        "def login(user: str, password: SecretStr, token: Optional[str] = None):",
        'progress_token: ProgressToken\napi_key="hf_..."',
        "Pass it as `password=password`.",
        "pk_live_" + "a1B2" * 6 + " is public; see task_live_migration and npm_config_registry",
    ],
)
def test_leaves_code_that_names_a_variable_alone(code):
    assert redacted(SECRETS, code) == code


@pytest.mark.parametrize(
    ("key", "value", "left"),
    [
        ("password", "hunter2!x", "[SECRET]"),
        ("password", "pass phrase with 'quotes' and\nlines " * 9, "[SECRET]"),
        ("newPassword", "cats", "[SECRET]"),
        ("password_confirmation", "hunter2!x", "[SECRET]"),
        ("DB_PASS", "пароль123", "[SECRET]"),
        ("client_secret", "a1b2c3d4", "[SECRET]"),
        ("X-API-Key", "a1b2c3d4", "[SECRET]"),
        ("api_keys", "a1b2c3d4", "[SECRET]"),
        ("refreshToken", "a1b2c3d4e5f6a7", "[SECRET]"),
        ("Authorization", "Basic YWRhOmh1bnRlcg==", "Basic [SECRET]"),
        ("Authorization", "Bearer ${TOKEN}", None),
        ("authorization", "approved", None),
        ("password", "", None),
        ("password", "********", None),
        ("password", "[SECRET]", None),
        ("password", "${DB_PASSWORD}", None),
        ("password", "This field is required.", None),
        ("password_hint", "The name of my cat", None),
        ("password_changed_at", "2026-01-05T09:00:00Z", None),
        ("secretary", "Ada Lovelace", None),
        ("boarding_pass", "BA117 seat 23A", None),
        ("next_page_token", "CiAKGjBpNDd2Nmp2", None),
        ("token", "hello", None),
        ("tokens", "internationalisation", None),
        ("token_type", "access_token_bearer", None),
        ("key", "customers/2026/report.pdf", None),
    ],
)
async def test_a_field_is_read_with_its_name(key, value, left):
    assert (await SECRETS.check_under_keys(value, [key])).content == left


def test_kinds_choose_what_is_found():
    only_aws = guard("secrets.scan", kinds=["aws_access_key"], replacement="#")
    assert redacted(only_aws, f"{AWS_KEY} {OPENAI_KEY}") == f"# {OPENAI_KEY}"


def test_an_ampersand_ends_a_password_only_before_another_parameter():
    secrets = guard("secrets.scan")
    assert redacted(secrets, "password=Tr0ub4dor&3 now") == "password=[SECRET] now"
    assert redacted(secrets, "?password=Tr0ub4dor&next=1") == "?password=[SECRET]&next=1"
