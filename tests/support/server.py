"""Real `harnessweaver` processes on a scratch home folder.

with Site(tmp_path) as site:          # or Site(tmp_path, postgres.create_database())
    key = site.add_principal("ana", roles=["finance"])
    server = site.serve(spec_path)
    server.api(key).post("runs", json={...})
    server.kill()
    server.start()                    # on the same port
"""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import httpx2

REPO = Path(__file__).resolve().parents[2]
COMMAND = (sys.executable, "-m", "harnessweaver")
PATIENCE = 90
_ACTIONS = ("run", "view", "approve", "manage")
# Collecting garbage, at the start and at the exit, would take nearly half of a short script's time.
_SET_UP_DJANGO = """\
import atexit, gc; gc.disable(); atexit.register(gc.freeze)
from dashboard.bootstrap import set_up_django; set_up_django(); gc.freeze(); gc.enable()
"""


def wait_until(condition, what="a condition", seconds=PATIENCE):
    """Poll a real process. Returns the first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)
    return value


class Process:
    def __init__(self, site, arguments, ready, env):
        self._site, self._arguments, self._ready, self._env = site, arguments, ready, env
        self._log = site.folder / f"{arguments[0]}-{len(site.processes)}.log"
        self.popen = None
        site.processes.append(self)

    @property
    def output(self):
        """Both streams, since it last started."""
        return self._log.read_text()

    @property
    def is_alive(self):
        return self.popen is not None and self.popen.poll() is None

    def start(self, *, wait=True, **env):
        """Variables given here, such as HARNESSWEAVER_FAULT, apply to this start only."""
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(
                [*self._site.command, *map(str, self._arguments)],
                env={**self._site.env, **self._env, **env},
                cwd=self._site.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self.wait_until_ready() if wait else self

    def wait_until_ready(self):
        wait_until(lambda: re.search(self._ready, self.output) or not self.is_alive, "the start")
        assert re.search(self._ready, self.output), self.output
        return self

    @property
    def metrics_url(self):
        """With `--metrics-port`."""
        return wait_until(lambda: re.search(r"Metrics at (\S+)/metrics", self.output))[1]

    def kill(self):
        if self.is_alive:
            self.popen.kill()
            self.popen.wait()

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.popen.send_signal(signal.SIGTERM)
        return self.popen.wait(PATIENCE)

    def restart(self, **env):
        self.kill()
        return self.start(**env)


class Server(Process):
    url = None

    def wait_until_ready(self):
        super().wait_until_ready()
        self.url, port = re.search(self._ready, self.output).groups()
        self._arguments[-1] = port
        return self

    @property
    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(self._arguments[-1]))) == 0

    def api(self, key):
        client = httpx2.Client(
            base_url=f"{self.url}/api/v1/",
            headers={"Authorization": f"Bearer {key}"},
            timeout=PATIENCE,
            trust_env=False,
        )
        self._site.clients.append(client)
        return client


class Demo(Server):
    def password_of(self, name):
        """As the demo printed it."""
        [password] = re.findall(rf"^  {name} +(\S+)", self.output, re.MULTILINE)
        return password


class Site:
    """One installation. Keyword arguments are environment variables for all its processes."""

    def __init__(self, folder, database_url=None, **env):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home = self.folder / "home"
        # What starts its servers and workers.
        self.command = COMMAND
        self.processes = []
        self.clients = []
        ours = ("HARNESSWEAVER_", "DJANGO_", "DATABASE_URL", "OTEL_", "OPENAI_", "ANTHROPIC_")
        # Without compiled modules every process would take twice as long to start.
        dropped = (*ours, "PYTHONDONTWRITEBYTECODE")
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith(dropped)},
            "PYTHONPATH": str(REPO),
            "HARNESSWEAVER_HOME": str(self.home),
            **({"DATABASE_URL": database_url} if database_url else {}),
            **env,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self.clients:
            client.close()
        for process in self.processes:
            process.kill()
            # Pytest shows this when the test fails.
            print(process.output)

    def run(self, *arguments, check=True, input=None, **env):
        """A `harnessweaver` command, to its end."""
        return self._run([*COMMAND, *map(str, arguments)], check, input, env)

    def django(self, code):
        """Run Python with Django set up on this site's database, and return what it prints."""
        if not ("DATABASE_URL" in self.env or self.processes or self.home.exists()):
            # Only a site that begins with a command or a server needs to show a first start.
            self.home.mkdir(mode=0o700)
            (self.home / "db.sqlite3").write_bytes(_migrated_sqlite())
        return self._run([sys.executable, "-"], True, _SET_UP_DJANGO + code, {}).stdout.strip()

    def add_principal(self, name, *, tenant="acme", roles=(), allow=_ACTIONS):
        """Returns an API key. PostgreSQL needs `run("migrate")` first."""
        grants = {"roles": roles, "allow": allow}
        return self.django(
            "from dashboard.tenancy import enrolment, keys, models\n"
            f"row = enrolment.add_principal({tenant!r}, {name!r}, **{grants!r})\n"
            "print(keys.issue_key(models.ApiKey(principal=row), by='test'))"
        )

    def serve(self, *arguments, wait=True, **env):
        command = ["serve", *arguments, "--port", "0"]
        return Server(self, command, r"(http://127\.0\.0\.1:(\d+))", env).start(wait=wait)

    def demo(self):
        ready = r"(http://127\.0\.0\.1:(\d+))[\s\S]*Ctrl-C"
        return Demo(self, ["demo", "--port", "0"], ready, {}).start()

    def worker(self, *arguments, wait=True, **env):
        return Process(self, ["worker", *arguments], "is advancing", env).start(wait=wait)

    def _run(self, command, check, input, env):
        done = subprocess.run(
            command,
            env={**self.env, **env},
            cwd=self.folder,
            input=input or "",
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done


@cache
def _migrated_sqlite():
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder)
        site.run("migrate")
        return (site.home / "db.sqlite3").read_bytes()
