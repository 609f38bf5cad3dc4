from dashboard.settings.home import HARNESSWEAVER_HOME

DATABASES = {
    "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": HARNESSWEAVER_HOME / "db.sqlite3"}
}
DATABASE_APPS: list[str] = []
