"""Clients that come over TLS."""
import contextlib
import os
import random
import socket
import ssl
import subprocess

import pytest

from tests.support import RedisServer, Server, encode_command, wait_until
from tests.support.replicas import stopped
from tests.support.tls import Authority, make_certificate
from tests.support.undoing import undo

pytestmark = pytest.mark.threaded
REFUSAL = "Unable to update TLS configuration. Check server logs."


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "tls")


@pytest.fixture
def make_secure(make_server, authority):
    def make(kind=Server, **settings):
        return authority.secure(make_server(start=False, kind=kind)).start(**settings)
    return make


@pytest.fixture
def server(make_secure):
    server = make_secure()
    yield server
    server.stop()


def is_served(authority, server, context):
    try:
        return authority.connect(server, context)("PING") == "PONG"
    except (ssl.SSLError, ConnectionError):
        return False


def client_hello(authority):
    hello = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        authority.context(None).wrap_bio(ssl.MemoryBIO(), hello, False, "a").do_handshake()
    return hello.read()


def served_name(client):
    return dict(part[0] for part in client.socket.getpeercert()["subject"])["commonName"]


@pytest.mark.parametrize("kind", [Server, pytest.param(RedisServer, marks=pytest.mark.redis)])
@pytest.mark.parametrize("mode, served", [(None, [True, False, False]),
                                          ("optional", [True, True, False]),
                                          ("no", [True, True, True])])
def test_clients_need_a_certificate_unless_that_is_turned_off(make_secure, authority, tmp_path,
                                                              kind, mode, served):
    server = make_secure(kind, tls_auth_clients=mode)
    identities = [authority.client, None, make_certificate(tmp_path, "stranger")]
    assert [is_served(authority, server, authority.context(it)) for it in identities] == served


def test_values_of_every_size_come_back_whole_to_a_client_that_reads_late(server, authority):
    client = authority.connect(server)
    sizes = [0, 1, 16383, 16384, 16385, 70000, 3000000, *random.Random(1).sample(range(40000), 60)]
    values = [os.urandom(size) for size in sizes]
    client.send_raw(b"".join(encode_command(["SET", i, value]) for i, value in enumerate(values)))
    assert [client.read() for _ in values] == ["OK"] * len(values)
    client.send_raw(b"".join(encode_command(["GET", i]) for i in range(len(values))) * 4)
    wait_until(lambda: " events=rw " in server.client()("CLIENT", "LIST").decode(), "a full socket")
    assert [client.read() for _ in values * 4] == values * 4


def test_a_long_pipeline_is_answered_to_its_end(server, authority):
    client = authority.connect(server)
    client.send_raw(b"INCR n\r\n" * 100000 + b"QUIT\r\n")
    assert client.read_until_closed().endswith(b":100000\r\n+OK\r\n")


def test_stalled_and_broken_handshakes_delay_nobody(server, authority):
    address = "127.0.0.1", server.settings["tls_port"]
    hello = client_hello(authority)
    starts = [b"", hello[:20], hello, b"PING\r\n", hello + b"\xff" * 99] * 8
    strangers = [socket.create_connection(address) for _ in starts]
    for stranger, start in zip(strangers, starts):
        stranger.sendall(start)
    client = authority.connect(server)
    assert client("PING") == "PONG"
    wait_until(lambda: "The TLS handshake with 127.0.0.1:" in server.log, "a warning")
    for stranger in strangers[::2]:
        stranger.close()
    client("CLIENT", "KILL", "TYPE", "normal")
    assert client.info("clients")["connected_clients"] == 1
    for stranger in strangers:
        stranger.close()


def test_clients_over_the_limit_do_not_use_up_the_files_that_the_log_needs(make_server, authority):
    server = authority.secure(make_server(start=False, wrapper=["prlimit", "--nofile=128"]))
    client, hello = server.start(maxclients=64).client(), client_hello(authority)
    wait_until(lambda: client.info("clients")["connected_clients"] == 1)
    address = "127.0.0.1", server.settings["tls_port"]
    with contextlib.ExitStack() as crowd:
        with stopped(server):
            for _ in range(400):
                crowd.enter_context(socket.create_connection(address)).sendall(hello)
        wait_until(lambda: client.info("stats")["rejected_connections"] >= 400 - 63, "refusals")
    assert "Too many open files" not in server.log


def test_long_requests_are_read_to_their_ends_while_a_crowd_is_always_ready(make_secure, authority):
    server = make_secure(enable_debug_command="yes", appendfsync="no")
    writers = [authority.connect(server) for _ in range(8)]
    crowd = [server.client() for _ in range(800)]
    for writer in writers:
        writer("SET", "k", bytes(3000000))  # The kernel's buffers grow.
    for client in crowd:
        client("PING")
    for client in crowd:
        client.send("DEBUG", "SLEEP", 0.0002)
    # Two of these overflow a round's buffer by part of a record, which has then left the socket.
    for writer, size in zip(writers, [100000, 163000] * 4):
        writer.send("SET", "k", bytes(size))

    def are_answered():
        for client in crowd:
            if client.has_reply():
                client.read()
                client.send("DEBUG", "SLEEP", 0.0002)
        return all(writer.has_reply() for writer in writers)
    wait_until(are_answered, "a reply to each")
    assert [writer.read() for writer in writers] == ["OK"] * len(writers)


def test_config_set_reloads_certificates_and_keeps_connections(server, authority):
    old, renewed = authority.connect(server), authority.issue("renewed")
    assert REFUSAL in old.error("CONFIG", "SET", "tls-cert-file", renewed.cert.as_posix())
    assert "tls-key-file" in server.log
    assert served_name(authority.connect(server)) == "server"

    renewed.cert.replace(authority.server.cert)
    renewed.key.replace(authority.server.key)
    assert old("CONFIG", "SET", "tls-cert-file", authority.server.cert.as_posix()) == "OK"
    assert served_name(authority.connect(server)) == "renewed"
    assert old("PING") == "PONG"


def test_certificates_can_be_reloaded_by_the_clock(make_secure, authority):
    server, renewed = make_secure(tls_auto_reload_interval=1), authority.issue("renewed")
    renewed.cert.replace(authority.server.cert)
    renewed.key.replace(authority.server.key)
    wait_until(lambda: served_name(authority.connect(server)) == "renewed", "the new certificate")


def test_config_set_turns_tls_on_and_off(make_server, authority):
    server = make_server()
    client = server.client()
    assert REFUSAL in client.error("CONFIG", "SET", "tls-port", server.reserve_port())
    wanted = {name.replace("_", "-"): str(value)
              for name, value in authority.secure(server).settings.items() if "tls" in name}
    assert client("CONFIG", "SET", *(word for pair in wanted.items() for word in pair)) == "OK"
    assert authority.connect(server)("CONFIG", "SET", "tls-port", 0) == "OK"
    with pytest.raises(ConnectionRefusedError):
        authority.connect(server)


def test_protocols_and_ciphers_are_those_that_are_set(make_secure, authority):
    server = make_secure(tls_protocols="TLSv1.3", tls_ciphersuites="TLS_CHACHA20_POLY1305_SHA256")
    client = authority.connect(server)
    assert client.socket.cipher()[0] == "TLS_CHACHA20_POLY1305_SHA256"
    older = authority.context(authority.client)
    older.maximum_version = ssl.TLSVersion.TLSv1_2
    assert not is_served(authority, server, older)
    client("CONFIG", "SET", "tls-protocols", "tlsv1.2", "tls-ciphers",
           "ECDHE-ECDSA-AES128-GCM-SHA256")
    assert authority.connect(server).socket.cipher()[0] == "ECDHE-ECDSA-AES128-GCM-SHA256"
    for name in "tls-protocols", "tls-ciphers", "tls-ciphersuites", "tls-dh-params-file":
        assert REFUSAL in client.error("CONFIG", "SET", name, "nonsense")


@pytest.mark.parametrize("caching", ["yes", "no"])
def test_sessions_are_resumed_unless_that_is_turned_off(make_secure, authority, caching):
    server, context = make_secure(tls_session_caching=caching), authority.context(authority.client)
    first = authority.connect(server, context)
    first("PING")
    with socket.create_connection(("127.0.0.1", server.settings["tls_port"])) as plain:
        with context.wrap_socket(plain, server_hostname="127.0.0.1",
                                 session=first.socket.session) as second:
            assert second.session_reused == (caching == "yes")


def test_a_key_may_have_a_password_which_no_log_shows(make_server, authority):
    locked = authority.folder / "locked.key"
    subprocess.run(["openssl", "pkey", "-in", authority.server.key, "-aes256", "-passout",
                    "pass:sesame", "-out", locked], check=True)
    server = authority.secure(make_server(start=False))
    assert "cannot use tls-key-file" in server.start_refused(tls_key_file=locked).log
    assert authority.connect(server.start(tls_key_file_pass="sesame"))("PING") == "PONG"
    assert "sesame" not in server.log


@pytest.mark.parametrize("settings, cause", [
    ({"tls_cert_file": None}, "TLS needs tls-cert-file"),
    ({"tls_ca_cert_file": None}, "TLS needs tls-ca-cert-file"),
    ({"tls_key_file": "/absent.key"}, "tls-key-file /absent.key: No such file")])
def test_start_names_the_setting_at_fault(make_server, authority, settings, cause):
    assert cause in authority.secure(make_server(start=False)).start_refused(**settings).log


@pytest.mark.parametrize("kind", [Server, pytest.param(RedisServer, marks=pytest.mark.redis)])
def test_a_certificate_can_name_the_user(make_secure, authority, kind):
    server = make_secure(kind, tls_auth_clients_user="CN")
    admin = server.client()
    admin("ACL", "SETUSER", "worker", "on", "+@all")
    admin("ACL", "SETUSER", "former", "off", "+@all")
    users = [authority.connect(server, authority.context(authority.issue(name)))("ACL", "WHOAMI")
             for name in ("worker", "former", "nobody")]
    assert users == [b"worker", b"default", b"default"]
    assert admin.info()["acl_access_denied_tls_cert"] == 2


def test_undo_reaches_the_tls_port(server, authority):
    client = authority.connect(server)
    client("SET", "k", "good")
    client("SET", "k", "bad")
    undo(server, "--lsn", 2, "--port", server.settings["tls_port"], "--tls", "--cacert",
         authority.root.cert, "--cert", authority.client.cert, "--cert-key", authority.client.key)
    assert client("GET", "k") == b"good"


def test_a_replica_follows_over_tls(make_secure, authority):
    primary = make_secure(tls_replication="yes")
    primary.client()("SET", "before", os.urandom(1000000))
    replica = make_secure(tls_replication="yes",
                          replicaof=["127.0.0.1", primary.settings["tls_port"]]).client()
    wait_until(lambda: replica.info()["master_link_status"] == "up", "the link")
    client = authority.connect(primary)
    client("SET", "after", 1)
    assert client("WAIT", 1, 0) == 1
    wait_until(lambda: replica("EXISTS", "before", "after") == 2, "both keys")
