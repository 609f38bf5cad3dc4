"""Settings, read from the environment. A project's own settings module starts from these."""

from dashboard.settings.core import *  # noqa: F403
from dashboard.settings.database import *  # noqa: F403
from dashboard.settings.pages import *  # noqa: F403
from dashboard.settings.security import *  # noqa: F403
