"""What the commands that read earlier runs share: the store that holds them, and a progress bar."""

import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

import click

from harnessweaver.engine import Runtime
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.model.sections import Selection

SERVER_STORE = "django.store"

store_option = click.option(
    "--store",
    metavar="NAME",
    help=f"Use this store instead of the spec's. {SERVER_STORE} is the dashboard's database.",
)


def store_with_history(spec: EffectiveSpec, store: str | None) -> str:
    """The store that holds the app's earlier runs.

    The memory store starts empty, so for an app that uses it they can only be in the dashboard's
    database.
    """
    return store or (SERVER_STORE if spec.state.use == "memory" else spec.state.use)


def where_else(store: str) -> str:
    if store == SERVER_STORE:
        return "Check that HARNESSWEAVER_HOME and DATABASE_URL are the server's."
    return f"For runs that the dashboard served, add --store {SERVER_STORE}."


@asynccontextmanager
async def opened(spec: EffectiveSpec, store: str | None) -> AsyncIterator[Runtime]:
    other = None
    if store not in (None, spec.state.use):
        other = spec.build("StateStore", Selection(use=str(store)), for_host=True)
    runtime = Runtime(spec, store=other)
    try:
        yield runtime
    finally:
        await runtime.aclose()
        if other is not None:
            await other.aclose()


@contextmanager
def progress(label: str, length: int) -> Iterator[Callable[[], None]]:
    """Gives the function that counts a step. The bar is drawn only at a terminal."""
    hidden = not sys.stderr.isatty()
    with click.progressbar(
        length=length, label=label, show_pos=True, file=sys.stderr, hidden=hidden
    ) as bar:
        yield lambda: bar.update(1)
