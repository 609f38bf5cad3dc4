"""Importing an app's modules under their real names, though two apps may use the same ones.

`sys.modules` holds one module for a name. So when an app's folder has a module whose name another
folder has taken, the other's is set aside, and is put back when that folder is next imported from.
Objects that were already imported keep working, because they hold their own modules' globals.
"""

import importlib
import importlib.machinery
import importlib.util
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
    # The packages that the program itself had imported from this folder. They stay in `sys.modules`
    # unless another app asks for a package of the same name.
    inherited: frozenset[str]
    set_aside: dict[str, dict[str, ModuleType]] = field(default_factory=dict)


_folders: dict[Path, _Folder] = {}
_added_to_path: set[str] = set()
_lock = threading.RLock()


def import_app_module(name: str, base_dir: Path) -> ModuleType:
    """Import a module, looking in `base_dir` first. Any failure is a SpecError."""
    folder, top = base_dir.resolve(), name.partition(".")[0]
    with _lock:
        _make_current(folder, top)
        sys.path.insert(0, str(folder))
        try:
            if name not in sys.modules:
                importlib.invalidate_caches()
            module = importlib.import_module(name)
            if _leaked_from_another_app(_home_of({name: module}), folder):
                raise ModuleNotFoundError(name=name)
        except (Exception, SystemExit) as error:
            raise SpecError(_explain(error, name, folder)) from error
        finally:
            if str(folder) in sys.path:
                sys.path.remove(str(folder))
    return module


def _make_current(folder: Path, wanted: str) -> None:
    names = _top_level_names(folder)
    homes = {top: _home_of(_modules_under(top)) for top in names if top in sys.modules}
    if folder not in _folders:
        _folders[folder] = _Folder(frozenset(top for top, home in homes.items() if home == folder))
    for top in names:
        home = homes.get(top)
        if home is not None and home != folder:
            is_an_apps = home in _folders and top not in _folders[home].inherited
            if is_an_apps or (top == wanted and not _is_installed(top, home)):
                _set_aside(top, home)
        if top not in sys.modules:
            sys.modules.update(_folders[folder].set_aside.pop(top, {}))
    if wanted in names and wanted not in sys.modules and wanted not in sys.stdlib_module_names:
        _pin_bare_package(wanted, folder)
    _keep_on_path(str(folder))


def _set_aside(top: str, home: Path) -> None:
    modules = _modules_under(top)
    _folders.setdefault(home, _Folder(frozenset({top}))).set_aside[top] = modules
    for name in modules:
        del sys.modules[name]


def _pin_bare_package(top: str, folder: Path) -> None:
    """Import a folder without `__init__.py` from this app alone.

    Python would otherwise merge it with folders of the same name in other apps, as one namespace
    package.
    """
    if not ((folder / f"{top}.py").exists() or (folder / top / "__init__.py").exists()):
        spec = importlib.machinery.ModuleSpec(top, None, is_package=True)
        spec.submodule_search_locations = [str(folder / top)]
        sys.modules[top] = importlib.util.module_from_spec(spec)


def _leaked_from_another_app(home: Path | None, folder: Path) -> bool:
    """Whether a package could be found only because we put another app's folder on the path.

    That is allowed for an app in the current folder, which is the program itself.
    """
    is_ours_alone = str(home) in _added_to_path and sys.path.count(str(home)) == 1
    return is_ours_alone and folder not in (home, Path.cwd())


def _keep_on_path(folder: str) -> None:
    """Leave the folder on `sys.path`, so that imports inside the app's functions work later.

    It goes after what is installed, and before other apps' folders.
    """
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
        if "." not in name and isinstance(folders := getattr(module, "__path__", None), list):
            return Path(folders[0]).parent if folders else None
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
