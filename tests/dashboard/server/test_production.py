"""What docs/production.md says of systemd, nginx and poolers, against the real programs."""

import json
import os
import re
import shlex
import socket
import ssl
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx2
import pytest
from django.core.management import load_command_class
from websockets.sync.client import connect

from tests.support.gatedesk import gate_desk, new_order
from tests.support.needs import need_program
from tests.support.paydesk import PayDesk, start, wait_for
from tests.support.postgres import free_port
from tests.support.receivers import write_certificate
from tests.support.server import PATIENCE, REPO, Site, wait_until

# They start their own databases, so one pass is enough.
pytestmark = pytest.mark.only_on("sqlite")

MANUAL = (REPO / "docs/production.md").read_text("utf-8")
MB = 1024 * 1024


def need(name):
    return need_program(name, "install it with your system's package manager")


@contextmanager
def running(command, port):
    def is_listening():
        assert process.poll() is None, f"{command[0]} ended."
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command) as process:
        try:
            wait_until(is_listening, command[0])
            yield
        finally:
            process.terminate()


def test_systemd_accepts_the_units_and_we_their_commands(tmp_path):
    units = re.findall(r"```ini\n# /etc/systemd/system/(\S+)\n(.*?)```", MANUAL, re.DOTALL)
    assert len(units) == 2
    for name, text in units:
        program, command, *arguments = shlex.split(re.search("ExecStart=(.*)", text)[1])
        parser = load_command_class("dashboard.server", command).create_parser(program, command)
        assert parser.parse_args([each.replace("%i", "9465") for each in arguments]).metrics_port
        (tmp_path / name).write_text(text.replace(program, sys.executable))
        verify = [need("systemd-analyze"), "verify", tmp_path / name]
        checked = subprocess.run(verify, capture_output=True, text=True, check=True)
        # A key that it doesn't know is only a warning.
        assert "harnessweaver" not in checked.stdout + checked.stderr


@contextmanager
def pgbouncer(url, **settings):
    """Yields the address of the same database through the pooler."""
    direct, port = urlsplit(url), free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text(f'"{direct.username}" "{direct.password}"\n')
        own = {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
        own |= {"auth_type": "plain", "auth_file": folder / "users", **settings}
        lines = ["[databases]", f"* = host=127.0.0.1 port={direct.port}", "[pgbouncer]"]
        (folder / "ini").write_text("\n".join([*lines, *(f"{k} = {v}" for k, v in own.items())]))
        # It refuses to run as root.
        account = ["--user", "nobody"] if os.geteuid() == 0 else []
        with running([need("pgbouncer"), "--quiet", *account, folder / "ini"], port):
            yield url.replace(f":{direct.port}/", f":{port}/")


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("command", "settings"),
    [
        (("serve", "--port", "0"), {"pool_mode": "transaction"}),
        (("worker",), {"pool_mode": "transaction", "server_round_robin": 1, "min_pool_size": 2}),
        (("worker",), {"pool_mode": "statement", "default_pool_size": 1}),
    ],
)
def test_a_pooler_that_shares_sessions_is_refused(tmp_path, postgres, command, settings):
    with pgbouncer(postgres.url(), **settings) as url, Site(tmp_path / "site", url) as site:
        refused = site.run(*command, PayDesk(tmp_path).spec, check=False)
    assert refused.returncode == 2
    assert "pooler in transaction or statement mode" in refused.stderr
    assert urlsplit(url).password not in refused.stderr


@pytest.mark.postgres
def test_a_pooler_in_session_mode_works(tmp_path, postgres):
    desk = PayDesk(tmp_path)
    with (
        pgbouncer(postgres.create_database(), pool_mode="session") as url,
        Site(tmp_path / "site", url, **desk.env) as site,
    ):
        site.run("migrate")
        site.worker(desk.spec, wait=False)
        ana = site.serve(desk.spec).api(site.add_principal("ana"))
        wait_for(ana, start(ana, "tip", "pooled"), "completed")


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    """The manual's block, with only its ports and its certificate changed."""
    nginx, folder, port = need("nginx"), tmp_path_factory.mktemp("nginx"), free_port()
    url, certificate = f"https://127.0.0.1:{port}", write_certificate(folder)
    with gate_desk(folder, HARNESSWEAVER_URL=url) as desk:
        (block,) = re.findall(r"```nginx\n(.*?)```", MANUAL, re.DOTALL)
        block = block.replace("listen 443", f"listen 127.0.0.1:{port}")
        block = block.replace("http://127.0.0.1:8000", desk.server.url)
        block = re.sub(r"/etc/ssl/\S+\.pem", str(certificate), block)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        own = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {folder}/pid; events {{}}\n"
            f"http {{ access_log off; {own}\n{block} }}"
        )
        tls = ssl.create_default_context(cafile=certificate)
        options = {"verify": tls, "timeout": PATIENCE, "trust_env": False}
        with (
            running([nginx, "-e", "stderr", "-c", folder / "nginx.conf"], port),
            httpx2.Client(base_url=f"{url}/api/v1/", headers=desk.headers("fay"), **options) as api,
            httpx2.Client(**options) as desk.http,
        ):
            desk.fay, desk.server.url = api, url
            yield SimpleNamespace(desk=desk, url=url, tls=tls, api=api, http=desk.http)


ADMINISTRATOR = """
from django.contrib.auth import get_user_model
get_user_model().objects.create_superuser("root", "root@example.com", "a long password")
"""


def test_nginx_passes_a_sign_in_and_an_upload(proxied):
    def submit(path, files=None, **fields):
        page = browser.get(path).raise_for_status()
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]
        fields["csrfmiddlewaretoken"] = token
        return browser.post(page.url, data=fields, files=files, follow_redirects=False)

    tenant = proxied.desk.site.django(
        f"{ADMINISTRATOR}from dashboard.tenancy.models import Tenant\n"
        "print(Tenant.objects.get(slug='acme').pk)"
    )
    options = {"verify": proxied.tls, "trust_env": False, "follow_redirects": True}
    with httpx2.Client(
        base_url=proxied.url, headers={"Origin": proxied.url}, timeout=PATIENCE, **options
    ) as browser:
        assert submit("/", username="root", password="a long password").status_code == 302
        form = "/admin/knowledge/document/add/"
        # The largest document, which with the form around it is past nginx's default limit.
        padded = {"upload": ("terms.txt", b"Refunds take five days.".ljust(MB))}
        answer = submit(form, padded, tenant=tenant, collection="policies")
        assert answer.status_code == 302, re.findall(r"errorlist.*", answer.text)
        answer = submit(form, {"upload": ("terms.txt", b" " * 3 * MB)})
        assert (answer.status_code, answer.json()["code"]) == (413, "too_large")


def test_nginx_passes_the_largest_call_that_the_gateway_takes(proxied):
    desk, body = proxied.desk, json.dumps({"text": "Hello"}).ljust(16 * MB)
    headers = {**desk.headers(), "Content-Type": "application/json"}
    answer = proxied.http.post(desk.url("patient", "tools/echo"), content=body, headers=headers)
    assert (answer.status_code, "Hello" in answer.text) == (200, True)


def test_nginx_passes_a_hold_while_a_socket_and_a_stream_tell_of_it(proxied):
    desk, order = proxied.desk, new_order()
    address = f"{proxied.url.replace('http', 'ws')}/live/?tenant=acme&topic=requests"
    headers = {**desk.headers("fay"), "Origin": proxied.url}
    with (
        connect(address, additional_headers=headers, ssl=proxied.tls, proxy=None) as live,
        ThreadPoolExecutor(1) as client,
    ):
        held = client.submit(desk.pay, "tireless", order)
        (request,) = desk.until_asked(order)
        wait_until(lambda: request["approval_id"] in live.recv(PATIENCE), "the hint")
        events = f"runs/{request['run_id']}/events"
        with proxied.api.stream("GET", events, headers={"Accept": "text/event-stream"}) as stream:
            lines = stream.iter_lines()
            # This arrives while the stream is open, which a buffer would prevent.
            assert any("awaiting_approval" in line for line in lines)
            assert not held.done()
            desk.answer(order)
            assert any('"completed"' in line for line in lines)
        assert held.result().status_code == 200
    assert desk.payments(order) == 1
