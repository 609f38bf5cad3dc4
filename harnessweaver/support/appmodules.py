"""Importing an app's modules under their real names, though two apps may use the same ones.

`sys.modules` holds one module for a name. So when an app's folder has a module whose name another
folder has taken, the other's is set aside, and is put back when that folder is next imported from.
Objects that were already imported keep working, because they hold their own modules' globals.
"""

import importlib
import sys
import sysconfig
import threading
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from harnessweaver.contract.errors import SpecError
from harnessweaver.support.textfiles import display_path


@dataclass
class _Folder:
    # Names that the process had imported before it met this folder. They are not the app's.
    inherited: frozenset[str]
    set_aside: dict[str, dict[str, ModuleType]] = field(default_factory=dict)


_folders: dict[Path, _Folder] = {}
_added_to_path: set[str] = set()
_lock = threading.RLock()


def import_app_module(name: str, base_dir: Path) -> ModuleType:
    """Import a module, looking in `base_dir` first. Any failure is a SpecError."""
    folder = base_dir.resolve()
    with _lock:
        _make_current(folder, name.partition(".")[0])
        sys.path.insert(0, str(folder))
        try:
            if name not in sys.modules:
                importlib.invalidate_caches()
            return importlib.import_module(name)
        except (Exception, SystemExit) as error:
            raise SpecError(_explain(error, name, folder)) from error
        finally:
            if str(folder) in sys.path:
                sys.path.remove(str(folder))


def _make_current(folder: Path, wanted: str) -> None:
    own = _known(folder)
    for top in _top_level_names(folder):
        loaded = _modules_under(top) if top in sys.modules else {}
        home = _home_of(loaded)
        if home == folder:
            continue
        if home is not None:
            another_apps = home in _folders and top not in _folders[home].inherited
            if not (another_apps or (top == wanted and not _is_installed(top, home))):
                continue
            _known(home).set_aside[top] = loaded
            for name in loaded:
                del sys.modules[name]
        elif top in sys.builtin_module_names:
            continue
        sys.modules.update(own.set_aside.pop(top, {}))
    _keep_on_path(str(folder))


def _known(folder: Path) -> _Folder:
    if folder not in _folders:
        _folders[folder] = _Folder(frozenset(name for name in [*sys.modules] if "." not in name))
    return _folders[folder]


def _keep_on_path(folder: str) -> None:
    """For imports inside functions: before other apps' folders, and after what is installed."""
    if folder in sys.path and folder not in _added_to_path:
        return
    _added_to_path.add(folder)
    if folder in sys.path:
        sys.path.remove(folder)
    others = (index for index, entry in enumerate(sys.path) if entry in _added_to_path)
    sys.path.insert(next(others, len(sys.path)), folder)


def _top_level_names(folder: Path) -> set[str]:
    patterns = ("*.py", "*/*.py", "*/*/__init__.py")
    found = (path.relative_to(folder).parts[0] for glob in patterns for path in folder.glob(glob))
    names = {name.removesuffix(".py") for name in found}
    return {name for name in names if name.isidentifier() and not name.startswith("__")}


def _modules_under(top: str) -> dict[str, ModuleType]:
    prefix = f"{top}."
    return {n: m for n, m in [*sys.modules.items()] if n == top or n.startswith(prefix)}


def _home_of(modules: dict[str, ModuleType]) -> Path | None:
    """The entry of `sys.path` that a package came from."""
    for name, module in modules.items():
        if file := getattr(module, "__file__", None):
            depth = name.count(".") + (Path(file).stem == "__init__")
            parents = Path(file).parents
            return parents[min(depth, len(parents) - 1)].resolve()
    return None


def _is_installed(top: str, home: Path) -> bool:
    libraries = (sysconfig.get_path(kind) for kind in ("purelib", "platlib"))
    return (
        top in sys.stdlib_module_names
        or top == __name__.partition(".")[0]
        or any(home == Path(library).resolve() for library in libraries)
    )


def _explain(error: BaseException, name: str, folder: Path) -> str:
    top = name.partition(".")[0]
    if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
        if top in sys.stdlib_module_names:
            return f"There is no module {name!r}: Python has its own {top!r}. Rename yours."
        return f"There is no module {name!r} in {folder} or among the installed packages."
    frames = traceback.extract_tb(error.__traceback__)
    places = [(f.filename, f.lineno) for f in frames if Path(f.filename).is_relative_to(folder)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    where = f" at {display_path(places[-1][0])}:{places[-1][1]}" if places else ""
    return f"Importing {name} failed{where}: {type(error).__name__}: {error}"
