"""TLS and SASL, against the real broker."""

import subprocess
import time
from contextlib import closing, suppress
from dataclasses import replace
from socketserver import BaseRequestHandler, TCPServer
from threading import Thread

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from nodewake.connectors.kafka import clients
from nodewake.connectors.kafka.address import Cluster
from nodewake.connectors.kafka.clients import BrokerError, common_settings, connect
from nodewake.connectors.kafka.recent import RecentSource
from nodewake.connectors.kafka.security import PLAIN_TEXT, Security
from nodewake.connectors.kafka.sink import TopicWriter
from nodewake.connectors.secret import Secret
from nodewake.models.errors import InputError
from tests.connectors.kafka.test_kafka import reading, until_drained


@pytest.fixture(scope="module")
def clusters(broker, tmp_path_factory):
    folder, secrets = tmp_path_factory.mktemp("credentials"), broker.secrets
    (folder / "other").write_text("not the password\n")
    for command in (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=stranger -keyout s.key -out s.pem",
        f"pkey -in {secrets}/client.key -aes256 -passout file:other -out locked.key",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    other, tls = Secret(folder / "other"), Security(ca_file=secrets / "ca.pem")
    mutual = replace(tls, certificate_file=secrets / "client.pem", key_file=secrets / "client.key")
    scram = replace(tls, sasl="SCRAM-SHA-512", username="nodewake", password=Secret(secrets / "password"))
    bare_scram = replace(scram, tls=False, ca_file=None)
    stranger = replace(tls, certificate_file=folder / "s.pem", key_file=folder / "s.key")
    return {
        "TLS": Cluster(broker.tls, tls),
        "mutual TLS": Cluster(broker.mutual_tls, mutual),
        "locked key": Cluster(broker.mutual_tls, replace(mutual, key_file=folder / "locked.key", key_password=other)),
        **{it: Cluster(broker.sasl_tls, replace(scram, sasl=it)) for it in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")},
        "SCRAM alone": Cluster(broker.scram_only, bare_scram),
        "wrong password": Cluster(broker.sasl_tls, replace(scram, password=other)),
        "wrong PLAIN password": Cluster(broker.sasl_tls, replace(scram, sasl="PLAIN", password=other)),
        "no password": Cluster(broker.sasl_tls, tls),
        "needless password": Cluster(broker.tls, scram),
        "wrong mechanism": Cluster(broker.scram_only, replace(bare_scram, sasl="SCRAM-SHA-256")),
        "system's authorities": Cluster(broker.tls, Security()),
        "wrong authority": Cluster(broker.tls, Security(ca_file=folder / "s.pem")),
        "wrong name": Cluster(broker.tls.replace("localhost", "127.0.0.1"), tls),
        "no certificate": Cluster(broker.mutual_tls, tls),
        "stranger's certificate": Cluster(broker.mutual_tls, stranger),
        "plain text to TLS": Cluster(broker.tls),
        "TLS to plain text": Cluster(broker.servers, tls),
    }


def topic_on(broker, cluster):
    return replace(broker.topic(), servers=cluster.servers, security=cluster.security)


def allow(admin, user, topic):
    on = ResourceType.TOPIC, topic, ResourcePatternType.LITERAL, f"User:{user}", "*"
    acls = [AclBinding(*on, it, AclPermissionType.ALLOW) for it in (AclOperation.READ, AclOperation.WRITE)]
    for answer in admin.create_acls(acls).values():
        answer.result()
    while len(admin.describe_acls(AclBindingFilter(*on, AclOperation.ANY, AclPermissionType.ANY)).result()) < 2:
        time.sleep(0.05)


def write(writer):
    writer.send([("key", b"a")])
    writer.flush()


def write_and_read(address):
    with closing(TopicWriter(address)) as writer:
        write(writer)
    with closing(RecentSource(address).read({})) as deliveries:
        return until_drained(deliveries, 1)[0]


@pytest.mark.parametrize(
    "way", ["TLS", "mutual TLS", "locked key", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "SCRAM alone"]
)
def test_messages_go_there_and_back(broker, clusters, way):
    assert write_and_read(topic_on(broker, clusters[way])) == [(0, 0, b"a")]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("wrong password", "does not accept the password of nodewake"),
        ("wrong PLAIN password", "does not accept the password of nodewake"),
        ("no password", "wants a password"),
        ("needless password", "takes no password"),
        ("wrong mechanism", "does not offer SCRAM-SHA-256, only SCRAM-SHA-512"),
        ("system's authorities", "authority that is not among the system's"),
        ("wrong authority", "authority that is not in .*s.pem"),
        ("wrong name", "is for another host name"),
        ("no certificate", "asks for a client certificate"),
        ("stranger's certificate", "does not accept the client certificate"),
        ("plain text to TLS", "speaks TLS"),
        ("TLS to plain text", "speaks plain text"),
    ],
)
def test_a_refusal_names_its_cause(clusters, capfd, mistake, cause):
    with pytest.raises(BrokerError, match=f"{clusters[mistake].servers} .*{cause}"):
        connect(clusters[mistake])
    assert not capfd.readouterr().err


@pytest.mark.parametrize("security", [PLAIN_TEXT, Security()])
def test_a_proxy_that_hangs_up_is_only_a_missing_broker(monkeypatch, security):
    monkeypatch.setattr(clients, "CONNECT_TIMEOUT_S", 0.6)
    with TCPServer(("127.0.0.1", 0), BaseRequestHandler) as proxy:
        Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        with pytest.raises(BrokerError, match="No Kafka broker answers"):
            connect(Cluster(f"127.0.0.1:{proxy.server_address[1]}", security))
        proxy.shutdown()


def test_a_key_that_cannot_be_used_is_a_wrong_call(broker, clusters):
    locked = clusters["locked key"].security
    for change, message in (
        ({"key_password": None}, "key_password is missing"),
        ({"key_password": Secret(broker.secrets / "password")}, "key_password is wrong"),
        ({"key_file": broker.secrets / "broker.key"}, "is not the key of"),
        ({"key_file": broker.secrets / "none.key"}, "none.key does not exist"),
    ):
        with pytest.raises(InputError, match=message):
            replace(locked, **change).settings()


def test_read_and_write_on_the_topic_are_all_the_acls_needed(broker, clusters):
    scram, admin = clusters["SCRAM-SHA-512"], AdminClient(common_settings(Cluster(broker.servers)))
    address = topic_on(broker, replace(scram, security=replace(scram.security, username="limited")))
    with pytest.raises(BrokerError, match="authorization failed"):
        TopicWriter(address)
    with reading(address) as deliveries, pytest.raises(BrokerError, match="authorization failed"):
        until_drained(deliveries, 1)
    allow(admin, "limited", address.topic)
    assert write_and_read(address) == [(0, 0, b"a")]


def test_after_a_rotation_old_clients_stop_with_the_cause_and_new_ones_connect(broker, clusters, tmp_path, eventually):
    admin, file = AdminClient(common_settings(Cluster(broker.servers))), tmp_path / "password"
    scram = clusters["SCRAM-SHA-512"]
    cluster = replace(scram, security=replace(scram.security, username="rotated", password=Secret(file)))

    def connects():
        with suppress(BrokerError):
            return connect(cluster)

    def rotate(password):
        credential = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        change = UserScramCredentialUpsertion("rotated", credential, password.encode())
        admin.alter_user_scram_credentials([change])["rotated"].result()
        file.write_text(password)
        eventually(connects)

    address = topic_on(broker, cluster)
    allow(admin, "rotated", address.topic)
    rotate("first")
    with reading(address) as deliveries, closing(TopicWriter(address)) as writer:
        until_drained(deliveries, 0)
        rotate("second")
        write(writer)  # over the open connection
        until_drained(deliveries, 1)
        broker.stop()
        broker.start()
        for work in (lambda: write(writer), lambda: until_drained(deliveries, 1)):
            with pytest.raises(BrokerError, match="does not accept the password of rotated"):
                work()
