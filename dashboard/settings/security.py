"""Secrets, the public address, sign-in, email and the admin."""

import os
from datetime import timedelta
from importlib.util import find_spec
from urllib.parse import SplitResult, unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured
from django.http.request import split_domain_port
from django.templatetags.static import static

from dashboard.settings.home import HARNESSWEAVER_HOME
from dashboard.settings.secret_key import read_secret_key

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _url(variable: str, example: str, *schemes: str) -> SplitResult:
    text = os.environ.get(variable, "").strip()
    try:
        url = urlsplit(text)
        if not text or (url.scheme in schemes and url.hostname and url.port != 0):
            return url
    except ValueError:
        pass
    raise ImproperlyConfigured(f"{variable} is not an address like {example}.")


DEBUG = False
SECRET_KEY = os.environ.get("HARNESSWEAVER_SECRET_KEY") or read_secret_key(
    HARNESSWEAVER_HOME / "secret_key"
)

_public = _url("HARNESSWEAVER_URL", "https://agents.example.com", "http", "https")
if _public.path.strip("/"):
    raise ImproperlyConfigured(
        "HARNESSWEAVER_URL has a path. Give the dashboard a host of its own."
    )
HARNESSWEAVER_URL = f"{_public.scheme}://{_public.netloc.lower()}" if _public.netloc else ""
ALLOWED_HOSTS = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    *filter(None, [split_domain_port(_public.netloc)[0]]),
    *os.environ.get("HARNESSWEAVER_ALLOWED_HOSTS", "").replace(",", " ").split(),
]
CSRF_TRUSTED_ORIGINS = [HARNESSWEAVER_URL] if HARNESSWEAVER_URL else []

# An https address means a proxy in front, which ends TLS and sets the X-Forwarded headers.
_behind_proxy = _public.scheme == "https"
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if _behind_proxy else None
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _behind_proxy
SECURE_REDIRECT_EXEMPT = ["^healthz$", "^readyz$"]
SECURE_HSTS_SECONDS = 365 * 86_400 if _behind_proxy else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = _behind_proxy

LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "/"
PASSWORD_RESET_TIMEOUT = 3_600
_VALIDATORS = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_VALIDATORS}.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": f"{_VALIDATORS}.UserAttributeSimilarityValidator"},
    {"NAME": f"{_VALIDATORS}.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
SIGN_IN_APPS = ["axes"]
SIGN_IN_MIDDLEWARE = ["axes.middleware.AxesMiddleware"]

AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
# Lock out the username and address together, so that a stranger can't lock an approver out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
# The name of the sign-in form's field, whatever the user model calls its own.
AXES_USERNAME_FORM_FIELD = "username"
AXES_CLIENT_IP_CALLABLE = "dashboard.tenancy.sessions.client_address"
AXES_LOCKOUT_TEMPLATE = "registration/locked_out.html"
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = AXES_VERBOSE = AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False

_mail = _url("HARNESSWEAVER_SMTP_URL", "smtp://user:password@host:587", "smtp", "smtps")
EMAIL_IS_SET_UP = bool(_mail.hostname)
EMAIL_HOST = _mail.hostname or "localhost"
EMAIL_USE_SSL = _mail.scheme == "smtps"
# Reset links leave the machine encrypted or not at all.
EMAIL_USE_TLS = not EMAIL_USE_SSL and EMAIL_HOST not in _LOOPBACK
EMAIL_PORT = _mail.port or (465 if EMAIL_USE_SSL else 587)
EMAIL_HOST_USER = unquote(_mail.username or "")
EMAIL_HOST_PASSWORD = unquote(_mail.password or "")
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = os.environ.get(
    "HARNESSWEAVER_EMAIL_FROM", f"harnessweaver@{_public.hostname or 'localhost'}"
)

# The provider's name for the sign-in button, or None, and where the sign-in form may lead.
SINGLE_SIGN_ON: str | None = None
SIGN_IN_FORM_ORIGINS: list[str] = []
OIDC_TRUSTS_EMAIL = os.environ.get("HARNESSWEAVER_OIDC_TRUST_EMAIL") == "1"
_issuer = _url("HARNESSWEAVER_OIDC_ISSUER", "https://login.example.com", "https", "http")
OIDC_ISSUER = _issuer.geturl()
if _issuer.hostname:
    if find_spec("allauth") is None:
        raise ImproperlyConfigured(
            "Single sign-on needs an extra: pip install 'harnessweaver[oidc]'"
        )
    if _issuer.scheme != "https" and _issuer.hostname not in _LOOPBACK:
        raise ImproperlyConfigured("HARNESSWEAVER_OIDC_ISSUER must be an https address.")
    if not os.environ.get("HARNESSWEAVER_OIDC_CLIENT_ID"):
        raise ImproperlyConfigured("Single sign-on also needs HARNESSWEAVER_OIDC_CLIENT_ID.")
    SINGLE_SIGN_ON = os.environ.get("HARNESSWEAVER_OIDC_NAME") or "single sign-on"
    # Many providers pass the browser on to other hosts, and browsers check every redirect.
    SIGN_IN_FORM_ORIGINS = ["https:", f"{_issuer.scheme}://{_issuer.netloc}"]
    SIGN_IN_APPS += [
        "allauth",
        "allauth.account",
        "allauth.socialaccount",
        "allauth.socialaccount.providers.openid_connect",
    ]
    SIGN_IN_MIDDLEWARE += ["allauth.account.middleware.AccountMiddleware"]
    # Our adapter finds and makes accounts, so allauth needn't know the user model's fields.
    ACCOUNT_USER_MODEL_EMAIL_FIELD = None
    SOCIALACCOUNT_ADAPTER = "dashboard.tenancy.oidc.Adapter"
    _client = {
        "provider_id": "oidc",
        "name": SINGLE_SIGN_ON,
        "client_id": os.environ["HARNESSWEAVER_OIDC_CLIENT_ID"],
        "secret": os.environ.get("HARNESSWEAVER_OIDC_CLIENT_SECRET", ""),
        "settings": {"server_url": _issuer.geturl().rstrip("/"), "oauth_pkce_enabled": True},
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_client]}}

ADMIN_APPS = ["unfold.apps.BasicAppConfig", "dashboard.tenancy.admin_config.TenantAdminConfig"]
UNFOLD = {
    "SITE_TITLE": "HarnessWeaver",
    "SITE_HEADER": "HarnessWeaver",
    "STYLES": [lambda request: static("css/unfold-theme.css")],
    "SITE_FAVICONS": [{"rel": "icon", "href": lambda request: static("img/logo.svg")}],
}
