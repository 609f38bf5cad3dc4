"""An OpenID Connect provider on loopback, which vouches for whoever `claims` describes."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT_ID = "harnessweaver"
CLIENT_SECRET = "loopback-secret"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server, urlsplit(self.path)
        if provider.is_down:
            self._send(503, {})
        elif url.path == "/authorize":
            self._authorize(dict(parse_qsl(url.query)))
        elif url.path == "/userinfo":
            self._send(200, provider.userinfo or provider.claims)
        elif url.path == "/jwks":
            key = jwt.algorithms.RSAAlgorithm.to_jwk(provider.key.public_key(), as_dict=True)
            self._send(200, {"keys": [{**key, "kid": "only", "alg": "RS256"}]})
        else:
            endpoints = {
                "issuer": "",
                "authorization_endpoint": "/authorize",
                "token_endpoint": "/token",
                "userinfo_endpoint": "/userinfo",
                "jwks_uri": "/jwks",
            }
            self._send(200, {name: provider.url + path for name, path in endpoints.items()})

    def do_POST(self):
        provider = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        challenge = provider.challenges.pop(form["code"], None)
        if challenge != proof.decode().rstrip("=") or form["client_secret"] != CLIENT_SECRET:
            self._send(400, {"error": "invalid_grant"})
            return
        now = int(time.time())
        claims = {"iss": provider.url, "aud": CLIENT_ID, "iat": now, "exp": now + 600}
        token = jwt.encode(claims | provider.claims, provider.key, "RS256", {"kid": "only"})
        self._send(200, {"access_token": "opaque", "token_type": "Bearer", "id_token": token})

    def _authorize(self, query):
        code = secrets.token_hex()
        self.server.challenges[code] = query["code_challenge"]
        answer = {"code": code} if self.server.claims else {"error": "access_denied"}
        back = f"{query['redirect_uri']}?{urlencode({**answer, 'state': query['state']})}"
        self._send(302, {}, Location=back)

    def _send(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class OidcProvider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = rsa.generate_private_key(public_exponent=65_537, key_size=2_048)
        self.claims = {}
        # Set it where the userinfo endpoint should say something else than the ID token.
        self.userinfo = None
        self.challenges = {}
        self.is_down = False
        self.env = {
            "HARNESSWEAVER_OIDC_ISSUER": self.url,
            "HARNESSWEAVER_OIDC_CLIENT_ID": CLIENT_ID,
            "HARNESSWEAVER_OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "HARNESSWEAVER_OIDC_NAME": "Loopback",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
