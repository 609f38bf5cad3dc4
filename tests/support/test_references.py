import importlib

import pytest
from pydantic import BaseModel

from harnessweaver.errors import SpecError
from harnessweaver.support.references import SpecPath, SpecReference, import_reference
from tests.support.specfiles import write_files


def app(folder, name, *, package):
    files = {
        "twin/tools.py": "import twin_helper\ndef who(): return twin_helper.NAME\n",
        "twin_helper.py": f"NAME = {name!r}\n",
    }
    return write_files(folder / name, files | ({"twin/__init__.py": ""} if package else {}))


@pytest.mark.parametrize("packages", [(True, True), (False, False), (True, False), (False, True)])
def test_two_apps_with_the_same_module_names_each_get_their_own(tmp_path, packages):
    one, two = (app(tmp_path, n, package=p) for n, p in zip(("one", "two"), packages, strict=True))
    first = import_reference("twin.tools:who", one)
    second = import_reference("twin.tools:who", two)
    assert (first(), second()) == ("one", "two")
    assert importlib.import_module("twin.tools").who is second
    assert import_reference("twin.tools:who", one) is first
    assert importlib.import_module("twin.tools").who is first


def test_an_app_cannot_reach_another_apps_module(tmp_path):
    import_reference("twin.tools:who", app(tmp_path, "one", package=True))
    with pytest.raises(SpecError, match=r"There is no module 'twin\.tools'"):
        import_reference("twin.tools:who", write_files(tmp_path / "two", {"other.py": ""}))


def test_an_app_s_file_never_displaces_the_standard_library(tmp_path):
    import json

    write_files(tmp_path, {"json.py": "dumps = None"})
    assert import_reference("json:dumps", tmp_path) is json.dumps
    with pytest.raises(SpecError, match=r"Python has its own 'json'\. Rename json\.py"):
        import_reference("json:Ticket", tmp_path)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("fine.pay", "Write module:attribute"),
        ("absent:pay", "There is no module 'absent'"),
        ("fine:pya", "Did you mean 'pay'"),
        ("broken:pay", r"broken.py:2: ZeroDivisionError"),
        ("unparsed:pay", r"unparsed.py:1: SyntaxError"),
    ],
)
def test_a_bad_reference_says_why(tmp_path, reference, message):
    write_files(tmp_path, {"fine.py": "pay = 1", "broken.py": "a = 1\n1 / 0", "unparsed.py": "def"})
    with pytest.raises(SpecError, match=message):
        import_reference(reference, tmp_path)


def test_config_fields_resolve_from_the_spec_s_folder(tmp_path):
    class Config(BaseModel):
        file: SpecPath
        named: SpecReference
        given: SpecReference

    write_files(tmp_path, {"fine.py": "pay = 7"})
    values = {"file": "faq.yaml", "named": "fine:pay", "given": len}
    config = Config.model_validate(values, context={"base_dir": tmp_path})
    assert (config.file, config.named, config.given) == (tmp_path / "faq.yaml", 7, len)
