import secrets

DEBUG = False
SECRET_KEY = secrets.token_urlsafe(50)
ADMIN_APPS = ["unfold", "django.contrib.admin"]
SIGN_IN_APPS: list[str] = []
SIGN_IN_MIDDLEWARE: list[str] = []
