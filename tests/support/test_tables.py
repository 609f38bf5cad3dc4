import pytest

from harnessweaver.errors import SpecError
from harnessweaver.support.tables import read_rows

COLUMNS = {"text": ("text", "query"), "label": ("label", "intent")}
EXPECTED = [{"text": "Café, please", "label": "order"}, {"text": "hello", "label": ""}]
CLEAN = 'text,label\n"Café, please",order\nhello,\n'


def read(tmp_path, content, name="rows.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(content.encode(encoding))
    return read_rows(tmp_path / name, COLUMNS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("\n", "\r\n"),
        "sep=;\n Text ; LABEL \nCafé, please;order\n;\n\nhello;\n",
        "Exported rows\n\nid\tIntent\tQuery\t\n1\torder\tCafé, please\t\n2\t\thello",
        'text, label\n"Café, please", order\ntext, label\nhello\n',
        '{"text": "Café, please", "Label": "order"}\r\n\r\n{"query": "hello", "intent": null}',
        '[\n {"text": "Café, please",\n  "label": "order"},\n {"text": "hello", "label": ""}\n]',
    ],
    ids=range(8),
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content, encoding):
    assert [row.cells for row in read(tmp_path, content, encoding=encoding)] == EXPECTED


def test_rows_know_their_lines(tmp_path):
    assert [row.line for row in read(tmp_path, 'Title\ntext,label\n"a\nb",x\n\nc,y')] == [3, 6]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("rows.csv", "", "has no rows"),
        ("rows.csv", "text,label", "has no rows"),
        ("rows.csv", "hello,order\n", r"must name the columns text \(or query\) and label"),
        ("rows.csv", "text,label,Label\na,b,c", "csv:1: there are two label columns"),
        ("rows.csv", "text,label\nCafé, please,order", "csv:2: this row has 3 cells"),
        ("rows.csv", 'text,label\na,b\n"open,c\nd,e', "csv:3: a quoted cell"),
        ("rows.jsonl", '{"text": "a", "label": "b"}\n{"text": "a"', "jsonl:2: .* not valid JSON"),
        ("rows.jsonl", '{"text": "a", "lable": "b"}', "jsonl:1: this record has no label"),
        ("rows.jsonl", '{"text": "a", "label": ["b"]}', "must be one value"),
        ("rows.jsonl", '"a"', "must be a JSON object"),
    ],
)
def test_a_file_that_cannot_be_read_gets_its_cause(tmp_path, name, content, cause):
    with pytest.raises(SpecError, match=cause):
        read(tmp_path, content, name)
