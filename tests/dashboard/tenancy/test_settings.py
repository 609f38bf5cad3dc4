import os
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.core.exceptions import ImproperlyConfigured

from dashboard.settings import security
from dashboard.settings.secret_key import read_secret_key


@pytest.fixture
def settings_with(monkeypatch):
    def read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"HARNESSWEAVER_{name}", value)
        return runpy.run_path(security.__file__)

    return read


def test_all_who_start_together_get_one_private_key(tmp_path):
    path, start = tmp_path / "home" / "secret_key", Barrier(8)

    def first_start(_):
        start.wait()
        return read_secret_key(path)

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(first_start, range(8))) == {read_secret_key(path)}
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]


def test_a_home_that_cannot_hold_the_key_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ImproperlyConfigured, match="HARNESSWEAVER_SECRET_KEY"):
        read_secret_key(tmp_path / "file" / "secret_key")


def test_the_environment_sets_the_key_the_address_and_the_mail_server(settings_with):
    found = settings_with(
        SECRET_KEY="given",
        URL="https://Agents.example.com:8443/",
        SMTP_URL="smtp://desk%40example.com:p%2Fw@mail.example.com",
    )
    assert found["SECRET_KEY"] == "given"
    assert found["ALLOWED_HOSTS"][-1] == "agents.example.com"
    assert found["CSRF_TRUSTED_ORIGINS"] == ["https://agents.example.com:8443"]
    mail = [found[f"EMAIL_{name}"] for name in ("HOST_USER", "HOST_PASSWORD", "PORT", "USE_TLS")]
    assert mail == ["desk@example.com", "p/w", 587, True]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"URL": "agents.example.com"}, "not an address like https://"),
        ({"URL": "https://example.com:port"}, "not an address like https://"),
        ({"URL": "https://example.com/agents"}, "has a path"),
        ({"OIDC_ISSUER": "http://login.example.com"}, "must be an https address"),
        ({"OIDC_ISSUER": "https://login.example.com"}, "OIDC_CLIENT_ID"),
    ],
)
def test_a_wrong_variable_is_named(settings_with, variables, message):
    with pytest.raises(ImproperlyConfigured, match=message):
        settings_with(**variables)


def test_the_deployment_check_is_clean_given_an_https_address(tmp_path):
    production = {
        "DJANGO_SETTINGS_MODULE": "dashboard.settings",
        "HARNESSWEAVER_HOME": str(tmp_path),
        "HARNESSWEAVER_URL": "https://agents.example.com",
    }
    command = [sys.executable, "-m", "django", "check", "--deploy"]
    result = subprocess.run(command, env=os.environ | production, capture_output=True, text=True)
    assert "no issues (0 silenced)" in result.stdout, result.stderr
