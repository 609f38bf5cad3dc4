"""The product's settings, with a scratch home folder."""

import os
import tempfile

os.environ["HARNESSWEAVER_HOME"] = tempfile.mkdtemp(prefix="harnessweaver-tests-")

from dashboard.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
