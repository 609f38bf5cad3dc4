"""Serves every app's static files from where they lie, so there is nothing to collect."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.staticfiles.finders import get_finders
from servestatic import ServeStaticASGI


def with_static_files(application: Callable[..., Any]) -> Any:
    # Some installers fill site-packages with symbolic links to their cache.
    server = ServeStaticASGI(application, allow_all_origins=False, allow_unsafe_symlinks=True)
    folders = [
        storage for finder in get_finders() for storage in getattr(finder, "storages", {}).values()
    ]
    # Django takes the first file of a name, and servestatic the last.
    for folder in reversed(folders):
        prefix = getattr(folder, "prefix", None) or ""
        server.add_files(folder.location, f"{settings.STATIC_URL}{prefix}")
    return server
