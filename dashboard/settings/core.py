"""The apps and middleware, in their order."""

from dashboard.settings import database, security
from dashboard.settings.home import HARNESSWEAVER_HOME as HARNESSWEAVER_HOME

INSTALLED_APPS = [
    # Ours come first, so that our commands and templates win.
    "dashboard.api",
    "dashboard.approvals",
    "dashboard.audit",
    "dashboard.audit_viewer",
    "dashboard.core.pages",
    "dashboard.demo",
    "dashboard.evals",
    "dashboard.gateway",
    "dashboard.governance",
    "dashboard.jobs",
    "dashboard.knowledge",
    "dashboard.live",
    "dashboard.overview",
    "dashboard.runs",
    "dashboard.server",
    "dashboard.tenancy",
    "dashboard.triggers",
    "dashboard.threads",
    *security.ADMIN_APPS,
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "ninja",
    *security.SIGN_IN_APPS,
    *database.DATABASE_APPS,
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "dashboard.core.safeguards.Safeguards",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "dashboard.core.pages.errors.ErrorPages",
    *security.SIGN_IN_MIDDLEWARE,
]

ROOT_URLCONF = "dashboard.urls"
ASGI_APPLICATION = "dashboard.asgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_TZ = True
