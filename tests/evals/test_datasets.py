import json

import pytest

from harnessweaver.errors import SpecError
from harnessweaver.evals.datasets import read_dataset
from harnessweaver.spec import spec_from_mapping

ORDER = {
    "type": "object",
    "properties": {"zip": {"type": "string"}, "usd": {"type": "number"}, "ok": {"type": "boolean"}},
}
YAML = """\
task: order
cases:
  - id: 007
    input: {zip: "01234", usd: 1.5, ok: true}
    expect: Zoë, "yes"
    graders: [contains, {status: completed}]
    principal: {id: ann, roles: [a, b]}
"""
CASE = {
    "id": "007",
    "input": {"zip": "01234", "usd": 1.5, "ok": True},
    "expect": 'Zoë, "yes"',
    "graders": ["contains", {"status": "completed"}],
    "principal": {"id": "ann", "roles": ["a", "b"]},
}
CSV = (
    "id,task,input.zip,input.usd,input.ok,expect,graders,principal,roles\n"
    '007,order,01234,1.5,true,"Zoë, ""yes""","contains, {status: completed}",ann,a b\n'
)
FROM_EXCEL = (
    "Golden cases;;\r\n;;\r\n"
    "ID;Task;Input.Zip;Input.USD;Input.OK;Expected;Graders;Principal;Roles;Notes;\r\n"
    '007;order;01234; 1.5 ;TRUE;"Zoë, ""yes""";contains, status: completed;ann;a, b;check;\r\n'
    ";;;;;;;;;;\r\n"
)


@pytest.fixture
def read(tmp_path):
    tasks = {"order": {"input": ORDER}, "chat": {}}
    spec = spec_from_mapping({"tasks": tasks, "evals": {"chat": ["chat*"]}}, base_dir=tmp_path)

    def read(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_dataset(name, spec)

    return read


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.yml", YAML.replace("\n", "\r\n"), "utf-16"),
        ("a.jsonl", json.dumps(CASE | {"task": "order"}), "utf-8-sig"),
        ("a.jsonl", '{"task": "order"}\n\n' + json.dumps(CASE), "utf-8"),
        ("a.json", json.dumps({"task": "order", "cases": [CASE]}, indent=1), "utf-8"),
        ("a.csv", CSV, "utf-8"),
        ("a.csv", FROM_EXCEL, "cp1252"),
        ("a.txt", FROM_EXCEL.replace(";", "\t"), "utf-16"),
    ],
)
def test_every_format_gives_the_same_cases(read, name, text, encoding):
    found, clean = read(name, text, encoding), read("a.yaml", YAML)
    assert (found.suite, found.task, found.cases) == ("a", "order", clean.cases)
    assert found.cases[0].id == "007"


def test_a_file_without_a_task_takes_the_one_that_lists_it(read):
    dataset = read("chat.csv", 'input,expect\n42,{oops\n"{""a"": 1}",\n')
    assert dataset.task == "chat"
    assert [(case.id, case.input, case.expect, case.graders) for case in dataset.cases] == [
        ("case#1", "42", "{oops", ("exact",)),
        ("case#2", {"a": 1}, None, ("status",)),
    ]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.yaml", YAML + "  - id: '007'\n", r"a.yaml:8: .*'007' is repeated from line 3"),
        ("a.yaml", YAML.replace("contains", "contians"), r"a.yaml:6: .*'contains'"),
        ("a.yaml", YAML.replace("order", "ordre"), r"a.yaml:1: .*Did you mean 'order'"),
        ("a.yaml", YAML.replace("expect", "expcet"), r"a.yaml:5: .*Did you mean 'expect'"),
        ("a.yaml", YAML + "    fakes: {pay: 1}\n", r"a.yaml:8: .*no tool 'pay'"),
        ("a.yaml", YAML + "thresholds: {pass_rate: 90}\n", r"a.yaml:8: thresholds.pass_rate"),
        ("a.yaml", "- input: hi\n", r"name the task to run"),
        ("chat.yaml", "", r"there is no case"),
        ("chat.csv", "id,input\na,x\n\na,y\n", r"chat.csv:4: .*repeated from line 2"),
        ("chat.csv", "id,input,graders\na,x,exact\nb,y,exakt\n", r"chat.csv:3: .*'exact'"),
        ("chat.csv", "id,input,expcet\na,x,y\n", r"chat.csv:1: .*Did you mean 'expect'"),
        ("chat.csv", "id,text\na,x\n", r"no input column"),
        ("chat.csv", "input,Input\na,x\n", r"two input columns"),
        ("chat.csv", "id,input\n", r"no rows"),
        ("chat.csv", "id,input\na,5\nTotal,5\n", r"chat.csv:3: this looks like a total"),
        ("a.csv", CSV.replace("1.5", '"1,5"'), r"a.csv:2: input.usd: '1,5' is not a plain number"),
        ("a.csv", "task,input\norder,hello\n", r"a.csv:2: input: this is not JSON"),
        ("a.csv", "task,input\nchat,a\norder,{}\n", r"a.csv:3: this task is not the first row's"),
        ("a.jsonl", '{"id": "a", "task": "nope"}', r"a.jsonl:1: .*no task 'nope'"),
        ("chat.jsonl", '{"id": "a"}\n{"id": "b", "inptu": 1}', r"chat.jsonl:2: .*'input'"),
    ],
)
def test_a_mistake_is_refused_with_its_line(read, name, text, said):
    with pytest.raises(SpecError, match=said):
        read(name, text)
