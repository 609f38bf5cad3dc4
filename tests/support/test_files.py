import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harnessweaver.errors import SpecError
from harnessweaver.spec import ToolManifest
from harnessweaver.support.extras import require
from harnessweaver.support.textfiles import decode_text, read_text
from harnessweaver.support.yamlfiles import parse_yaml

TEXT = "name: café €5\nnext: line\n"
BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)
)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(encoding, newline):
    assert decode_text(TEXT.replace("\n", newline).encode(encoding), "f") == TEXT


@pytest.mark.parametrize("text", ["£5", "€", "ééé", "a: €5\n" * 900, "# coding: cp1252\né", ""])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_text_that_is_short_or_unlike_prose_is_not_misread(text, encoding):
    assert decode_text(text.encode(encoding), "f") == text


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_any_unicode_text_comes_back_as_it_was_saved(text):
    big_endian = codecs.BOM_UTF16_BE + text.encode("utf-16-be")
    for data in (text.encode(), text.encode("utf-8-sig"), text.encode("utf-16"), big_endian):
        assert decode_text(data, "f") == text


@pytest.mark.parametrize(
    "data",
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0",
        codecs.BOM_UTF16_LE + b"a",
        codecs.BOM_UTF8 + "café".encode("cp1252"),
        TEXT.encode("utf-16-le"),
        "。請求".encode("shift_jis"),
    ],
)
def test_a_binary_damaged_or_unmarked_file_is_refused(data):
    with pytest.raises(SpecError, match=r"not a text file.*Save it as UTF-8"):
        decode_text(data, "f")


def test_unreadable_paths_get_one_sentence(tmp_path):
    (tmp_path / "big").write_bytes(b"a" * 1_048_577)
    for name, cause in (("big", "limit is 1 MB"), ("none", "does not exist"), (".", "a folder")):
        with pytest.raises(SpecError, match=cause):
            read_text(tmp_path / name)


def test_a_missing_extra_gives_its_install_command():
    with pytest.raises(SpecError, match=r"pip install 'harnessweaver\[onnx\]'"):
        require("no_such_library", "onnx")


def test_scalars_follow_yaml_1_2():
    text = "[no, on, 2026-01-05, 1:30, 010, 0x1f, 1e3, 20_000, ~, True, '1', !!str 2]"
    expected = ["no", "on", "2026-01-05", "1:30", 10, 31, 1000.0, 20000, None, True, "1", "2"]
    assert parse_yaml(text, "f").value == expected


def test_own_keys_win_over_merged_ones_and_each_keeps_its_line():
    document = parse_yaml("a: &a\n  x: 1\n  y: 2\nb:\n  y: 3\n  <<: *a\n", "f")
    assert document.value["b"] == {"x": 1, "y": 3}
    assert [document.line(("b", key)) for key in ("x", "y", "absent")] == [2, 5, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n\tb: 1\n", "f:2: a tab"),
        ("a: 1\nb: 2\na: 3\n", "f:3: the key 'a' is repeated: it is also on line 1"),
        ("a: 1\n---\nb: 2\n", "f:3: a second document"),
        ("a: [1,\nb: 2\n", "that starts on line 1"),
        ("a: !!python/object/apply:os.getcwd []", "f:1: the tag"),
        ("a: &a [*a]", "names no finished anchor"),
        ("a: {{ name }}", "a key must be text"),
        ("```yaml\na: 1\n```", "f:1: this is a Markdown code fence"),
        ("a:\u00a01\nb: 2", "f:1: a no-break"),
        ("a: 1\nb: \x01", "f:2"),
        pytest.param("[" * 101 + "]" * 101, "nested more than 100", id="deep"),
        pytest.param(f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}", "nested", id="sum"),
        pytest.param(BOMB, "aliases expand", id="bomb"),
        pytest.param(f"a: &a {'x' * 50_000}\nb: [{'*a, ' * 99}]", "aliases expand", id="long"),
    ],
)
def test_bad_yaml_is_refused_with_its_line(text, message):
    with pytest.raises(SpecError, match=message):
        parse_yaml(text, "f")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(alphabet="a1 \n\t:-[]{},&*!|>'\"#%?<\\U.", max_size=25))
def test_any_text_is_read_or_refused_with_a_line(text):
    try:
        line = parse_yaml(text, "f").line(())
    except SpecError as error:
        line = error.details["line"]
    assert 1 <= line <= text.count("\n") + 1


def test_a_model_s_errors_give_the_line_and_the_nearest_key():
    document = parse_yaml("metadata: {nme: x}\nspec:\n  approval:\n    whn: x\n", "f")
    with pytest.raises(SpecError) as caught:
        document.validate(ToolManifest)
    assert caught.value.message.splitlines() == [
        "f:1: metadata.nme: unknown key 'nme'. Did you mean 'name'?",
        "f:4: spec.approval.whn: unknown key 'whn'. Did you mean 'when'?",
    ]
