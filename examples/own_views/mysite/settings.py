from dashboard.settings import *  # noqa: F403
from dashboard.settings import INSTALLED_APPS

INSTALLED_APPS = ["helpdesk", *INSTALLED_APPS]
ROOT_URLCONF = "mysite.urls"
HARNESSWEAVER_LINKS = {"ask": "Help desk"}
