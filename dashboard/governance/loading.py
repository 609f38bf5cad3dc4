"""Loading an app that may extend a profile which only the database has."""

import os

from dashboard.governance.controls import read_profiles
from dashboard.jobs.schema import prepare_database
from harnessweaver.contract.errors import SpecError
from harnessweaver.spec import EffectiveSpec, load_spec


def load_served_spec(path: str | os.PathLike[str], env: str | None) -> EffectiveSpec:
    """From its files alone where that works.

    A stored profile that doesn't suit the app then can't stop the server which is to mend it.
    """
    try:
        return load_spec(path, env=env)
    except SpecError:
        prepare_database()
        return load_spec(path, env=env, stored=read_profiles(None))
