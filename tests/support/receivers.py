"""An HTTP endpoint and a mail server on loopback, which keep what they are sent."""

import base64
import email
import email.policy
import json
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address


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
    """Gives the answers in order, and then the last one again. A function is given the request."""
    left = list(answers) or [Answer()]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Received(self.path, headers, body, self.command)
            self.server.received.append(request)
            answer = left.pop(0) if len(left) > 1 else left[0]
            answer = answer(request) if callable(answer) else answer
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


class _Smtp(socketserver.BaseRequestHandler):
    def handle(self):
        recipients, login, is_encrypted = [], None, False
        self.lines = self.request.makefile("rb")
        self.say("220 test")
        while line := self.lines.readline():
            verb, _, rest = line.decode().strip().partition(" ")
            match verb.upper():
                case "EHLO":
                    offer = "250-STARTTLS\r\n" if self.server.tls and not is_encrypted else ""
                    self.say(f"250-test\r\n{offer}250 AUTH PLAIN")
                case "STARTTLS":
                    self.say("220 go ahead")
                    try:
                        self.request = self.server.tls.wrap_socket(self.request, server_side=True)
                    except OSError:
                        return
                    self.lines, is_encrypted = self.request.makefile("rb"), True
                case "AUTH":
                    login = base64.b64decode(rest.split()[1]).decode().split("\0")[1:]
                    self.say("235 welcome")
                case "MAIL":
                    recipients = []
                    self.accept("MAIL")
                case "RCPT":
                    address = rest.partition("<")[2].rstrip(">")
                    recipients += [address] * self.accept(address)
                case "DATA":
                    self.say("354 go on")
                    data = b"".join(iter(self.lines.readline, b".\r\n"))
                    message = email.message_from_bytes(data, policy=email.policy.default)
                    message.recipients, message.login = recipients, login
                    message.was_encrypted = is_encrypted
                    if "DATA" not in self.server.refusals:
                        self.server.received.append(message)
                    self.accept("DATA")
                case "QUIT":
                    self.say("221 bye")
                    return
                case _:
                    self.say("250 ok")

    def finish(self):
        self.lines.close()
        self.request.close()

    def accept(self, step):
        code = self.server.refusals.pop(step, 250)
        self.say(f"{code} noted")
        return code == 250

    def say(self, text):
        self.request.sendall(f"{text}\r\n".encode())


@contextmanager
def mail_server(refusals=None, certificate=None):
    """`refusals` gives the code with which an address, MAIL or DATA is refused, once.

    With a certificate, the server offers STARTTLS.
    """
    with _serving(_Smtp) as server:
        server.refusals, server.tls = dict(refusals or {}), None
        if certificate:
            server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            server.tls.load_cert_chain(certificate)
        yield server


def write_certificate(folder):
    """A self-signed certificate for 127.0.0.1, with its key. SSL_CERT_FILE makes it trusted."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=loopback"), timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = draft.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem, unencrypted = serialization.Encoding.PEM, serialization.NoEncryption()
    path = folder / "loopback.pem"
    path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, unencrypted)
        + certificate.public_bytes(pem)
    )
    return path
