"""Installs three clients in a scratch folder, and takes each through an approval at a gateway."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import httpx2

HERE = Path(__file__).resolve().parent
HARNESSWEAVER = (sys.executable, "-m", "harnessweaver")
PATIENCE_SECONDS = 300


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="If the model needs a key, put it in OPENAI_API_KEY."
    )
    parser.add_argument("url", nargs="?", help="the model's address, such as http://HOST:PORT/v1")
    parser.add_argument("--model", help="its name; by default the first that the server lists")
    parser.add_argument("--scratch", type=Path, help="install here, and keep it for the next time")
    parser.add_argument("--install-only", action="store_true", help="needs --scratch, and no model")
    arguments = parser.parse_args()
    if not (arguments.scratch if arguments.install_only else arguments.url):
        parser.error("give the model's address, or --install-only with --scratch")
    return arguments


def main() -> None:
    arguments = read_arguments()
    if not shutil.which("npm"):
        sys.exit("The TypeScript client needs npm, and Node.js 20 or newer.")
    if not find_spec("mcp"):
        sys.exit("The gateway's MCP door needs: pip install 'harnessweaver[mcp]'")
    # Before the installation, so that a wrong address is reported at once.
    model = None if arguments.install_only else arguments.model or first_model(arguments.url)
    with tempfile.TemporaryDirectory(prefix="gateway-examples-") as temporary:
        clients = (arguments.scratch or Path(temporary, "clients")).resolve()
        install(clients)
        if model is not None:
            run_all(clients, Path(temporary, "app"), arguments.url, model)


def first_model(url: str) -> str:
    headers = {"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', 'none')}"}
    try:
        listed = httpx2.get(f"{url.rstrip('/')}/models", headers=headers).raise_for_status()
        return str(listed.json()["data"][0]["id"])
    except (httpx2.HTTPError, LookupError, ValueError) as error:
        sys.exit(f"{url} lists no model ({error}).\nCheck it and OPENAI_API_KEY, or pass --model.")


def install(folder: Path) -> None:
    print(f"Installing the clients in {folder}. The first time takes a minute or two.", flush=True)
    shutil.copytree(HERE / "clients", folder, dirs_exist_ok=True)
    for command in (
        [sys.executable, "-m", "venv", "venv"],
        [folder / "venv/bin/python", "-m", "pip", "install", "--quiet", "-r", "requirements.txt"],
        ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"],
    ):
        output_of(command, cwd=folder)


def run_all(clients: Path, app: Path, url: str, model: str) -> None:
    shutil.copytree(HERE / "app", app)
    overlay = {"models": {"base_url": url, "aliases": {"main": model}}}
    (app / "harness.example.yaml").write_text(json.dumps(overlay))
    # The example must not touch an installation that this shell is set up for.
    ours = ("HARNESSWEAVER_", "DJANGO_", "DATABASE_URL")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}

    def key_for(name: str, *grants: str) -> str:
        output_of([*HARNESSWEAVER, "principal", "add", "acme", name, *grants], cwd=app, env=env)
        return output_of([*HARNESSWEAVER, "token", "create", "acme", name], cwd=app, env=env)

    agent_key = key_for("agent", "--allow", "run:support")
    finance_key = key_for("fay", "--role", "finance", "--allow", "view", "--allow", "approve")
    python, tsx = clients / "venv/bin/python", clients / "node_modules/.bin/tsx"
    ask = "Refund 250 dollars for order {}.".format
    commands = {
        "LangGraph": [python, clients / "langgraph_agent.py", ask("A1042")],
        "OpenAI Agents SDK": [python, clients / "agents_sdk_agent.py", ask("A1043")],
        "TypeScript MCP SDK": [tsx, clients / "mcp_client.mts", "A1044", "250"],
    }
    with ExitStack() as stack:
        log = app / "server.log"
        serve = [*HARNESSWEAVER, "serve", "--env", "example", "--port", "0"]
        server = stack.enter_context(running(serve, log, env))
        site = until(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()), server, log)[0]
        headers = {"Authorization": f"Bearer {finance_key}"}
        finance = stack.enter_context(
            httpx2.Client(base_url=f"{site}/api/v1/", headers=headers, timeout=60, trust_env=False)
        )
        # This is all that tells a client of the gateway.
        addresses = {
            "OPENAI_BASE_URL": f"{site}/gateway/shop/support/v1",
            "OPENAI_API_KEY": agent_key,
            "MCP_URL": f"{site}/gateway/shop/support/mcp",
            "MCP_TOKEN": agent_key,
        }
        for name, command in commands.items():
            print(f"\n{name}", flush=True)
            take_through_approval(command, app, env | addresses, finance)
    print(f"\nAll {len(commands)} waited for finance, and each paid once.")


def take_through_approval(
    command: list[Any], app: Path, env: dict[str, str], finance: httpx2.Client
) -> None:
    def pending() -> list[dict[str, Any]]:
        listed = finance.get("approvals", params={"status": "pending"}).raise_for_status()
        return list(listed.json()["items"])

    log, ledger = app / "client.log", app / "ledger.txt"
    ledger.write_text("")
    with running(command, log, env) as client:
        [request] = until(pending, client, log)
        call = request["call"]
        print(f"  waits for {request['approver_role']}: {call['name']} {call['arguments']}")
        if ledger.read_text():
            sys.exit("It paid before anyone had approved.")
        answer = finance.post(f"approvals/{request['approval_id']}", json={"decision": "approve"})
        answer.raise_for_status()
        if client.wait(PATIENCE_SECONDS):
            sys.exit(f"The client failed:\n{log.read_text()}")
    print(f"  approved, and it says: {log.read_text().strip().splitlines()[-1]}", flush=True)
    if ledger.read_text() != "{order} {usd:g}\n".format(**call["arguments"]):
        sys.exit(f"The ledger should hold that one payment, and has:\n{ledger.read_text()}")


def output_of(command: list[Any], **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return str(done.stdout.strip())


@contextmanager
def running(command: list[Any], log: Path, env: dict[str, str]) -> Iterator[subprocess.Popen[Any]]:
    with (
        log.open("w") as file,
        subprocess.Popen(command, cwd=log.parent, env=env, stdout=file, stderr=file) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def until(found: Callable[[], Any], process: subprocess.Popen[Any], log: Path) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := found()):
        if process.poll() is not None:
            sys.exit(f"It ended too soon, and said:\n{log.read_text()}")
        if time.monotonic() > deadline:
            sys.exit(f"Gave up after {PATIENCE_SECONDS} seconds:\n{log.read_text()}")
        time.sleep(0.25)
    return value


if __name__ == "__main__":
    main()
