"""How a client and a cluster know each other. It holds where the secrets are, and never one of them."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nodewake.connectors.files.blame import blaming
from nodewake.connectors.secret import Secret
from nodewake.models.errors import InputError

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


@dataclass(frozen=True)
class Security:
    tls: bool = True
    ca_file: Path | None = None  # in place of the system's authorities
    certificate_file: Path | None = None
    key_file: Path | None = None
    key_password: Secret | None = None
    sasl: Mechanism | None = None
    username: str | None = None
    password: Secret | None = None

    def __post_init__(self) -> None:
        if len({self.sasl is None, self.username is None, self.password is None}) > 1:
            raise ValueError("sasl, username and password go together")
        if (self.certificate_file is None) != (self.key_file is None):
            raise ValueError("certificate_file and key_file go together")
        if self.key_password and not self.key_file:
            raise ValueError("key_password needs a key_file")
        if not self.tls and (self.ca_file or self.certificate_file):
            raise ValueError("certificates are of no use with tls = false")
        if not self.tls and self.sasl == "PLAIN":
            raise ValueError("with tls = false, PLAIN would send the password unencrypted. Use TLS, or SCRAM")

    def settings(self) -> dict[str, object]:
        """For librdkafka, with the secrets as they are now. Raises InputError if one is missing or of no use."""
        key_password = self.key_password.read() if self.key_password else None
        self._check_files(key_password)
        settings = {
            "security.protocol": ("sasl_" if self.sasl else "") + ("ssl" if self.tls else "plaintext"),
            "enable.ssl.certificate.verification": True,
            "ssl.endpoint.identification.algorithm": "https",
            "ssl.ca.location": self.ca_file and str(self.ca_file),
            "ssl.certificate.location": self.certificate_file and str(self.certificate_file),
            "ssl.key.location": self.key_file and str(self.key_file),
            "ssl.key.password": key_password,
            "sasl.mechanism": self.sasl,
            "sasl.username": self.username,
            "sasl.password": self.password and self.password.read(),
        }
        return {name: value for name, value in settings.items() if value}

    def _check_files(self, key_password: str | None) -> None:
        """Python's own OpenSSL is quick to load, and never asks the terminal for a key's password."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        for path in filter(None, (self.ca_file, self.certificate_file)):
            with blaming(path):
                try:
                    context.load_verify_locations(path)
                except ssl.SSLError:
                    raise InputError(f"{path} holds no certificate in PEM format.") from None
        if self.certificate_file and self.key_file:
            with blaming(self.key_file):
                try:
                    context.load_cert_chain(self.certificate_file, self.key_file, key_password or "")
                except ssl.SSLError:
                    wrong = f"{self.key_file} is not the key of {self.certificate_file} in PEM format"
                    raise InputError(f"{wrong}, or key_password is {'wrong' if key_password else 'missing'}.") from None


PLAIN_TEXT = Security(tls=False)
