"""CONFIG SET port and bind."""
import pytest

from tests.support import Client
from tests.support.replicas import stopped


def test_the_server_moves_to_another_port_and_keeps_its_connections(make_server, tmp_path):
    server = make_server(unixsocket=tmp_path / "s")
    client, spare = server.client(), make_server(start=False)
    client("CONFIG", "SET", "port", spare.port, "bind", "127.0.0.1")
    for address in spare.port, tmp_path / "s":
        with Client(address) as other:
            assert other.info("server")["tcp_port"] == spare.port
    with pytest.raises(ConnectionRefusedError):
        server.client()
    client("CONFIG", "SET", "port", server.port)
    assert server.client()("PING") == "PONG"
    server.stop()


def test_a_failure_leaves_it_listening_where_it_was(make_server, server, client):
    taken = make_server().port
    assert client.error("CONFIG", "SET", "timeout", 7, "port", taken).endswith(
        "'port') - Unable to listen on this port")
    assert client.error("CONFIG", "SET", "bind", "127.0.0.1 127.0.0.1").endswith(
        "'bind') - Failed to bind to specified addresses.")
    assert "Unable to listen" in client.error("CONFIG", "SET", "port", 0)
    assert server.client(3)("CONFIG", "GET", "timeout", "port") == {
        b"timeout": b"0", b"port": b"%d" % server.port}


@pytest.mark.parametrize("is_taken", [False, True])
def test_a_change_of_one_port_spares_those_who_wait_at_another(make_server, server, client,
                                                               is_taken):
    port = make_server(start=is_taken).port
    client("PING")
    with stopped(server):
        client.send("CONFIG", "SET", "metrics-port", port)
        waiting = [server.client() for _ in range(300)]  # more than one turn accepts
    assert (client.read() == "OK") != is_taken
    assert [other("PING") for other in waiting] == ["PONG"] * len(waiting)
