"""A Tierlog with a listener of each protocol, and the keys, users and tokens to reach it."""

import json
import time
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from pathlib import Path

from harness.brokers import Tierlog
from harness.loopback import HOST, free_ports
from harness.process import run
from harness.tools import installed

PASSWORD = "correct-horse"
PROTOCOLS = ("SSL", "SASL_PLAINTEXT", "SASL_SSL")
MODULES = "org.apache.kafka.common.security"


@dataclass(frozen=True)
class Login:
    """Without a mechanism, it is the certificate that names the user."""

    protocol: str
    mechanism: str = ""

    def __str__(self) -> str:
        return f"{self.protocol}-{self.mechanism or 'certificate'}"


class SecuredTierlog(Tierlog):
    """`admin` is its super user. `folder` has `ca.pem`, `alice.pem`, `alice.key` and `token`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._make_keys()
        ports = free_ports(len(PROTOCOLS))
        self.listeners = {
            name: f"{HOST}:{port}" for name, port in zip(PROTOCOLS, ports, strict=True)
        }
        settings = {
            "listeners": ",".join(f"{name}://{at}" for name, at in self.listeners.items()),
            "ssl.keystore.location": folder / "broker.pem",
            "ssl.key.location": folder / "broker.key",
            "ssl.truststore.location": folder / "ca.pem",
            "ssl.client.auth": "required",
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "sasl.oauthbearer.jwks.endpoint.url": (folder / "keys.json").as_uri(),
            "sasl.oauthbearer.expected.issuer": "tests",
            "sasl.oauthbearer.expected.audience": "tierlog",
            # So that each client has to log in again while it runs.
            "connections.max.reauth.ms": 2000,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:admin",
            "bootstrap.user.name": "admin",
            "bootstrap.user.password.file": folder / "password",
            "group.initial.rebalance.delay.ms": 0,
        }
        super().__init__(folder / "data", [f"--set={key}={it}" for key, it in settings.items()])

    def java_settings(self, login: Login, user: str = "alice") -> Path:
        """A properties file for Kafka's tools."""
        secret = f'required username="{user}" password="{PASSWORD}";'
        identity = self.folder / "alice-both.pem"
        identity.write_text(
            "".join((self.folder / f"alice.{it}").read_text() for it in ("key", "pem"))
        )
        own = {
            "": ["ssl.keystore.type=PEM", f"ssl.keystore.location={identity}"],
            "PLAIN": [f"sasl.jaas.config={MODULES}.plain.PlainLoginModule {secret}"],
            "OAUTHBEARER": [
                f"sasl.jaas.config={MODULES}.oauthbearer.OAuthBearerLoginModule required;",
                "sasl.login.callback.handler.class="
                f"{MODULES}.oauthbearer.OAuthBearerLoginCallbackHandler",
                f"sasl.oauthbearer.token.endpoint.url={self.token_url}",
            ],
        }.get(login.mechanism, [f"sasl.jaas.config={MODULES}.scram.ScramLoginModule {secret}"])
        shared = [
            f"security.protocol={login.protocol}",
            f"sasl.mechanism={login.mechanism or 'PLAIN'}",
            "ssl.truststore.type=PEM",
            f"ssl.truststore.location={self.folder / 'ca.pem'}",
        ]
        path = self.folder / f"{user}-{login}.properties"
        path.write_text("\n".join(shared + own))
        return path

    @property
    def token_url(self) -> str:
        return (self.folder / "token").as_uri()

    def _make_keys(self) -> None:
        (self.folder / "password").write_text(PASSWORD)
        for name in ("ca", "broker", "alice", "issuer"):
            leaf: list[str | Path] = [
                *("-CA", self.folder / "ca.pem", "-CAkey", self.folder / "ca.key"),
                *("-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName=IP:{HOST}"),
            ]
            self._openssl(
                *("req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", f"/CN={name}"),
                *("-keyout", self.folder / f"{name}.key", "-out", self.folder / f"{name}.pem"),
                *([] if name == "ca" else leaf),
            )
        key, signed, signature = (self.folder / it for it in ("issuer.key", "signed", "signature"))
        modulus = bytes.fromhex(
            self._openssl("rsa", "-in", key, "-noout", "-modulus").split("=")[1]
        )
        public = {"kty": "RSA", "kid": "1", "e": "AQAB", "n": encode(modulus)}
        (self.folder / "keys.json").write_text(json.dumps({"keys": [public]}))

        claims = {"sub": "alice", "iss": "tests", "aud": "tierlog", "exp": int(time.time()) + 3600}
        parts = [encode(json.dumps(it).encode()) for it in ({"alg": "RS256", "kid": "1"}, claims)]
        signed.write_text(".".join(parts))
        self._openssl("dgst", "-sha256", "-sign", key, "-out", signature, signed)
        (self.folder / "token").write_text(".".join([*parts, encode(signature.read_bytes())]))

    @staticmethod
    def _openssl(*arguments: str | Path) -> str:
        return run([installed("openssl"), *arguments])


def encode(data: bytes) -> str:
    return urlsafe_b64encode(data).rstrip(b"=").decode()
