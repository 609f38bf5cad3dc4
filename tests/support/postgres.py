"""A scratch PostgreSQL server on the loopback address, with its files in a temporary folder."""

import itertools
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

HOW_TO_GET_IT = "install it, for example with `apt install postgresql` or `brew install postgresql`"


def find_binaries():
    """The folder that holds initdb and pg_ctl, or None."""
    if chosen := os.environ.get("HARNESSWEAVER_TEST_POSTGRES_BIN"):
        return Path(chosen) if (Path(chosen) / "initdb").exists() else None
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return installed[-1].parent if installed else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    """Keyword arguments are server settings. Pass `fsync="on"` to measure anything."""

    def __init__(self, **settings):
        self.binaries = find_binaries()
        if self.binaries is None:
            raise RuntimeError(f"PostgreSQL is missing: {HOW_TO_GET_IT}")
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="harnessweaver-postgres-"))
        self._password = secrets.token_hex(12)
        self._numbers = itertools.count(1)
        self._account = {}
        password_file = self.folder / "password"
        password_file.write_text(self._password)
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, password_file):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = ("--no-sync", "--encoding=UTF8", "--locale=C", "--auth=password")
        self._run("initdb", "--username=postgres", f"--pwfile={password_file}", *options)
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "fsync": "off",
            **settings,
        }
        with (self.folder / "data/postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.remove()

    def url(self, database="postgres"):
        return f"postgres://postgres:{self._password}@127.0.0.1:{self.port}/{database}"

    def create_database(self, template="template1"):
        """The URL of a new database."""
        name = f"scratch_{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def start(self):
        self._run("pg_ctl", "start", "--wait", f"--log={self.folder / 'log'}")

    def stop(self, mode="fast"):
        """The mode `immediate` is a crash."""
        if (self.folder / "data/postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def remove(self):
        self.stop("immediate")
        shutil.rmtree(self.folder, ignore_errors=True)

    def _run(self, program, *arguments):
        command = [self.binaries / program, *arguments, "-D", self.folder / "data"]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, check=False, **self._account
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}")
