"""The example that opens docs/gateway.md, with its own files."""

import re

import httpx2

from tests.support.server import PATIENCE, REPO, Site

PAGE = (REPO / "docs/gateway.md").read_text()


def test_the_example_works_as_written(tmp_path):
    for name, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(content)
    with Site(tmp_path) as site:
        site.run(*re.search(r"^harnessweaver (principal .*)", PAGE, re.MULTILINE)[1].split())
        key = site.run(*re.search(r"KEY=\$\(harnessweaver (.*)\)", PAGE)[1].split()).stdout.strip()
        address = site.serve().url + re.search(r"curl http://127.0.0.1:8000(\S+)", PAGE)[1]
        response = httpx2.post(
            address,
            content=re.search(r"-d '(.*)'", PAGE)[1],
            headers={"Authorization": f"Bearer {key}"},
            timeout=PATIENCE,
            trust_env=False,
        )
    assert response.json()["result"] == {"refunded": 25}
