"""Fixtures for every Python test. Each test gets servers of its own, so they run in parallel."""
import contextlib
import itertools

import pytest

from tests.support import RedisServer, Server, peer_program, wait_until


def pytest_runtest_setup(item):
    if item.get_closest_marker("redis") and not peer_program("redis-server").exists():
        pytest.skip("Redis 8.8 is not installed: tools/install-peers")


@pytest.fixture
def make_server(tmp_path):
    """make_server(appendfsync="no") gives a started Server; start=False, one not yet started."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as servers:
        def make(*arguments, start=True, kind=Server, **settings):
            server = kind(tmp_path / f"server{next(numbers)}", *arguments, **settings)
            servers.enter_context(server)
            return server.start() if start else server
        yield make


@pytest.fixture
def server(make_server):
    """A server with the default settings. It must stop cleanly, which lets leaks be seen."""
    server = make_server()
    yield server
    if server.running:
        server.stop()


@pytest.fixture
def client(server):
    return server.client()


@pytest.fixture
def block(server, client):
    """block(*command) gives a new client that is known to be waiting in that command."""
    def start(*command):
        waiting = client.info("clients")["blocked_clients"]
        waiter = server.client()
        waiter.send(*command)
        wait_until(lambda: client.info("clients")["blocked_clients"] > waiting, "a blocked client")
        return waiter
    return start


@pytest.fixture(params=[2, 3], ids=["resp2", "resp3"])
def protocol(request):
    """Runs the test once for each version."""
    return request.param


@pytest.fixture
def redis_server(make_server):
    """The real Redis, for tests marked `redis`."""
    return make_server(kind=RedisServer)
