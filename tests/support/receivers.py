"""An HTTP endpoint and a mail server on loopback, which keep what they are sent."""

import base64
import email
import email.policy
import json
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler


@dataclass
class Answer:
    status: int = 200
    body: bytes = b"{}"
    headers: dict = field(default_factory=lambda: {"Content-Type": "application/json"})


HANG_UP = object()


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes
    method: str = "POST"

    @property
    def json(self):
        return json.loads(self.body)


@contextmanager
def _serving(handler):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        server.received = []
        server.port = server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def http_receiver(*answers):
    """Gives the answers in order, and then the last one again."""
    left = list(answers) or [Answer()]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.server.received.append(Received(self.path, headers, body, self.command))
            answer = left.pop(0) if len(left) > 1 else left[0]
            if answer is HANG_UP:
                return
            self.send_response(answer.status)
            for name, value in {**answer.headers, "Content-Length": len(answer.body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(answer.body)

        do_GET = do_PUT = do_PATCH = do_DELETE = do_POST

        def log_message(self, *arguments):
            pass

    with _serving(Handler) as server:
        server.origin = f"http://127.0.0.1:{server.port}"
        server.url = f"{server.origin}/hook"
        yield server


@contextmanager
def refusing_port():
    """A port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


class _Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        recipients, login = [], None
        self.say("220 test")
        for line in self.rfile:
            verb, _, rest = line.decode().strip().partition(" ")
            match verb.upper():
                case "EHLO":
                    self.say("250-test\r\n250 AUTH PLAIN")
                case "AUTH":
                    login = base64.b64decode(rest.split()[1]).decode().split("\0")[1:]
                    self.say("235 welcome")
                case "RCPT":
                    recipients.append(rest.partition("<")[2].rstrip(">"))
                    self.say("250 ok")
                case "DATA":
                    self.say("354 go on")
                    data = b"".join(iter(self.rfile.readline, b".\r\n"))
                    message = email.message_from_bytes(data, policy=email.policy.default)
                    message.recipients, message.login = recipients, login
                    self.server.received.append(message)
                    self.say("250 taken")
                case "QUIT":
                    self.say("221 bye")
                    return
                case _:
                    self.say("250 ok")

    def say(self, text):
        self.wfile.write(f"{text}\r\n".encode())


def mail_server():
    return _serving(_Smtp)
