"""node-redis and BullMQ. Each .js file here is a program that takes a server's port."""
import json
import subprocess
from pathlib import Path

import pytest

from tests.support import wait_until
from tests.support.waiting import PATIENCE_S

HERE = Path(__file__).parent


def run_node(script, *arguments):
    subprocess.run(["node", HERE / script, *map(str, arguments)], check=True, timeout=PATIENCE_S)


def test_node_redis(server, protocol):
    run_node("node_redis.js", server.port, protocol)


def test_node_redis_with_client_side_caching(server):
    run_node("node_redis_cache.js", server.port)


def test_bullmq_orders_delays_retries_and_joins_jobs(server):
    run_node("bullmq_features.js", server.port)


@pytest.mark.parametrize("appendfsync", ["always", "everysec"])
def test_bullmq_loses_no_job_to_kills_in_the_middle_of_a_queue(make_server, spawn, appendfsync):
    server = make_server(appendfsync=appendfsync, auto_aof_rewrite_min_size="100kb")
    queue = spawn("node", HERE / "bullmq_steady.js", server.port, stdin=subprocess.PIPE,
                  stdout=subprocess.PIPE)
    client = server.client()
    for completed in (50, 150, 250):
        wait_until(lambda: client("ZCARD", "bull:steady:completed") >= completed
                   and client("LLEN", "bull:steady:wait") > 0, "jobs both done and waiting")
        client = server.restart()

    report = json.loads(queue.communicate(timeout=PATIENCE_S)[0])
    assert len(report["accepted"]) > 250
    assert report["results"] == {str(number): 2 * number for number in report["accepted"]}
