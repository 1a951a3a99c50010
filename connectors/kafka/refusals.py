"""Why a broker and a client will not talk. librdkafka only complains, and goes on trying."""

import re
import socket
import ssl
import struct
from contextlib import suppress

from nodewake.connectors.kafka.address import Cluster
from nodewake.connectors.kafka.security import Security

ASK_TIMEOUT_S = 2
_COMPLAINT = re.compile(r"(?P<server>(?:[\w.-]+|\[[\w:]+\]):\d+)/\w+: ")
_WRONG_NAME = (62, 64)  # OpenSSL's X509_V_ERR_HOSTNAME_MISMATCH and X509_V_ERR_IP_ADDRESS_MISMATCH
_UNKNOWN_AUTHORITY = (2, 18, 19, 20, 21)  # its codes for an issuer that is missing, or that signed itself
_ASK_VERSIONS = struct.pack(">ihhih", 10, 18, 0, 1, -1)  # length, ApiVersions, version 0, request 1, no client ID


def refusal(cluster: Cluster, complaint: str) -> str | None:
    """What one side has against the other's credentials, if that is the complaint. No waiting cures it."""
    server, security = _server(cluster, complaint), cluster.security
    if "certificate verify failed" in complaint:
        return f"The certificate of {server} {_flaw(server, security)}."
    if re.search(r"alert (bad certificate|certificate \w+|unknown ca)", complaint):
        if security.certificate_file:
            return f"{server} does not accept the client certificate {security.certificate_file}."
        return f"{server} asks for a client certificate. Give certificate_file and key_file."
    if "Authentication failed" in complaint:
        return f"{server} does not accept the password of {security.username}, or has no such {security.sasl} user."
    if "not valid in current SASL state" in complaint:
        return f"{server} takes no password on this port. Leave out sasl, or use the broker's SASL port."
    if offered := re.search(r"Unsupported SASL mechanism.*mechanisms: ([\w,-]+)", complaint):
        return f"{server} does not offer {security.sasl}, only {offered[1]}."
    return None


def mismatch(cluster: Cluster, complaint: str) -> str | None:
    """Why a broker hung up. So does a proxy before one that is down, so the port is asked what it speaks."""
    server, security = _server(cluster, complaint), cluster.security
    if not security.tls and "in state APIVERSION_QUERY" in complaint and _speaks_tls(server):
        return f"{server} speaks TLS, and was spoken to in plain text. It needs a [[kafka]] table, without tls = false."
    if "in state SSL_HANDSHAKE" in complaint and _speaks_plain_text(server):
        return f"{server} speaks plain text, not TLS. Use the broker's TLS port, or set tls = false."
    if not security.sasl and re.search("Disconnected.*in state UP", complaint):
        return f"{server} hangs up after its greeting, as when it wants a password. Give sasl, username and password."
    return None


def _server(cluster: Cluster, complaint: str) -> str:
    """A broker may advertise another address than the one that was given."""
    named = _COMPLAINT.search(complaint)
    return named["server"] if named else cluster.servers.partition(",")[0]


def _flaw(server: str, security: Security) -> str:
    """librdkafka has the same words for every flaw, and Python's handshake tells them apart."""
    error = _handshake(server, security)
    if not isinstance(error, ssl.SSLCertVerificationError):
        return "cannot be verified. Check ca_file"
    if error.verify_code in _WRONG_NAME:
        return "is for another host name. Call the broker by the name in its certificate"
    if error.verify_code in _UNKNOWN_AUTHORITY:
        where = f"in {security.ca_file}" if security.ca_file else "among the system's. Give it as ca_file"
        return f"is from an authority that is not {where}"
    return f"is not valid: {error.verify_message}"


def _speaks_tls(server: str) -> bool:
    error = _handshake(server, Security())
    return isinstance(error, ssl.SSLCertVerificationError | None) or "alert" in str(error)


def _speaks_plain_text(server: str) -> bool:
    with suppress(OSError), socket.create_connection(_host_and_port(server), ASK_TIMEOUT_S) as connection:
        connection.sendall(_ASK_VERSIONS)
        return connection.recv(8, socket.MSG_WAITALL)[4:] == _ASK_VERSIONS[8:12]
    return False


def _handshake(server: str, security: Security) -> OSError | None:
    host, port = _host_and_port(server)
    try:
        with socket.create_connection((host, port), ASK_TIMEOUT_S) as connection:
            ssl.create_default_context(cafile=security.ca_file).wrap_socket(connection, server_hostname=host).close()
    except OSError as error:
        return error
    return None


def _host_and_port(server: str) -> tuple[str, int]:
    host, _, port = server.rpartition(":")
    return host.strip("[]"), int(port)
