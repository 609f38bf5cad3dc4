"""Loading an app beside the profiles that only the database has."""

import logging
import os
from collections.abc import Iterable

from dashboard.core.schema import prepare_database
from dashboard.governance.controls import read_profiles
from harnessweaver.contract.errors import SpecError
from harnessweaver.spec import EffectiveSpec, load_spec

logger = logging.getLogger(__name__)


def load_served_spec(path: str | os.PathLike[str], env: str | None) -> EffectiveSpec:
    """Load the app from its files, and with the stored profiles only if that fails.

    An app that a stored profile breaks must not stop the server, which is needed to mend it.
    """
    try:
        return load_spec(path, env=env)
    except SpecError:
        prepare_database()
        return load_spec(path, env=env, stored=read_profiles(None))


def warn_of_unloadable(specs: Iterable[EffectiveSpec]) -> None:
    """Publishing checked only the apps as they were then, so a new or changed one may not load."""
    stored = read_profiles(None)
    for spec in specs:
        try:
            spec.with_stored(stored)
        except SpecError as error:
            logger.warning(
                "%s can't run until its spec or the published profiles change: %s", spec.name, error
            )
