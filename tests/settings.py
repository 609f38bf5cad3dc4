"""The product's settings on a scratch database: PostgreSQL if HARNESSWEAVER_TEST_DATABASE says so.

Every process that imports this module, each xdist worker included, gets a database of its own.
"""

import atexit
import os
import shutil
import tempfile

os.environ["HARNESSWEAVER_HOME"] = _home = tempfile.mkdtemp(prefix="harnessweaver-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)

os.environ.pop("DATABASE_URL", None)
if os.environ.get("HARNESSWEAVER_TEST_DATABASE") == "postgres":
    from tests.support.postgres import Postgres

    _server = Postgres()
    atexit.register(_server.remove)
    _server.start()
    os.environ["DATABASE_URL"] = _server.url()

from dashboard.settings import *  # noqa: E402, F403
from dashboard.settings import DATABASES  # noqa: E402

# The processes that tests start are told which database to use; none inherits this one.
if not os.environ.pop("DATABASE_URL", None):
    # A real file, since the store's threads each open their own connection.
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
