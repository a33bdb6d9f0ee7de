"""`metrics-port`, and the alert rules that go with it."""
import json
import re
import socket
import subprocess
import urllib.request

import pytest

from tests.integration.test_disk_trouble import write_until_refused
from tests.integration.test_loading import await_ready, checkpoint_of, loading
from tests.support import ROOT, Client, RedisServer, peer_program, wait_until
from tests.support.folders import fill_disk, small_disk
from tests.support.replicas import make_group, make_replica, stopped

RULES = ROOT / "packaging/cairn-alerts.yml"
ALERTS = re.findall(r"alert: (\w+)", RULES.read_text())
PROMTOOL = peer_program("promtool")
needs_promtool = pytest.mark.skipif(
    not PROMTOOL.exists(), reason="promtool is not installed: tools/install-peers promtool")


def expose(server):
    server.metrics_port = server.reserve_port()
    assert server.client()("CONFIG", "SET", "metrics-port", server.metrics_port) == "OK"
    return server


def page(server):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{server.metrics_port}/metrics") as response:
        return response.read().decode()


def scrape(server):
    samples = (line.rsplit(" ", 1) for line in page(server).splitlines() if line[0] != "#")
    return {name.removeprefix("cairn_"): float(value) for name, value in samples}


@pytest.fixture
def pair(server, make_server):
    """A primary and its replica, which between them have every metric."""
    return expose(server), expose(make_replica(make_server, server))


def test_the_figures_follow_what_happens(make_server):
    server = make_server(start=False)
    server.metrics_port = server.reserve_port()
    client = server.start(metrics_port=server.metrics_port).client()
    for number in range(20):
        client("SET", f"private{number}", 1)
    figures = scrape(server)
    assert figures["keys"] == figures["lsn"] == figures["committed_lsn"] == 20
    assert figures["commit_duration_seconds_count"] == 20
    assert figures['commit_duration_seconds_bucket{le="+Inf"}'] == 20
    assert figures["sync_duration_seconds_count"] == client.info("persistence")["cairn_log_syncs"]
    assert figures["commit_duration_seconds_sum"] > 0 < figures["sync_duration_seconds_sum"]
    assert figures['disk_state{state="ample"}'] == 1 and figures['disk_state{state="full"}'] == 0
    assert figures["checkpoint_unsaved_changes"] == 20 and figures["uncommitted_age_seconds"] == 0
    assert figures["history_keep_seconds"] == 24 * 3600
    client("SAVE")
    figures = scrape(server)
    assert (figures["checkpoints_total"], figures["checkpoint_unsaved_changes"]) == (1, 0)
    assert figures["checkpoint_age_seconds"] <= figures["history_reach_seconds"]
    assert "private" not in page(server)


def test_a_stopped_replica_shows_as_lag_and_a_waiting_commit(make_server):
    primary, *others = make_group(make_server)
    label = f'{{replica="127.0.0.1:{others[0].port}"}}'
    expose(primary)
    wait_until(lambda: scrape(primary)["replicas"] == 2, "both replicas")
    writer = primary.client()
    with stopped(*others):
        writer.send("SET", "k", 1)
        wait_until(lambda: scrape(primary)["uncommitted_age_seconds"] > 0.02, "a waiting write")
        figures = scrape(primary)
    assert figures["replica_lag_writes" + label] >= 1 and figures["clients_awaiting_commit"] == 1
    assert figures["replica_lag_seconds" + label] > 0.02
    wait_until(lambda: scrape(primary).get("replica_lag_seconds" + label) == 0, "no lag")


def test_a_replica_tells_whether_it_follows(pair):
    primary, replica = pair
    assert scrape(replica)["primary_link_up"] == 1 and "primary_link_up" not in scrape(primary)
    primary.kill()
    wait_until(lambda: scrape(replica)["primary_link_up"] == 0, "the link to be down")


@pytest.mark.redis
def test_a_redis_that_follows_has_a_lag_too(server, client, make_server):
    expose(server)
    replica = make_server(kind=RedisServer, replicaof=["127.0.0.1", server.port])
    lag = f'replica_lag_writes{{replica="127.0.0.1:{replica.port}"}}'
    client("SET", "k", 1)
    wait_until(lambda: client("WAIT", 1, 100) == 1, "the replica")
    assert scrape(server)[lag] == 0
    with stopped(replica):
        client("SET", "k", 2)
        assert scrape(server)[lag] == 1


def test_it_answers_while_the_data_loads_but_not_for_the_data(server, client):
    client.pipeline([("SET", "k", 1), ("SAVE",)])
    expose(server).stop()
    with loading(server, checkpoint_of(server), metrics_port=server.metrics_port):
        figures = scrape(server)
    assert figures["loading"] == 1 and "keys" not in figures
    await_ready(server)
    assert scrape(server)["keys"] == 1


def test_it_answers_during_an_endless_script(make_server):
    server = expose(make_server(busy_reply_threshold=10))
    client, looper = server.client(), server.client()
    looper.send("EVAL", "while true do end", 0)
    wait_until(lambda: "BUSY" in str(client.pipeline([["PING"]])), "the script")
    assert scrape(server)["loading"] == 0


def test_a_full_disk_shows(make_server, tmp_path):
    with small_disk(tmp_path / "disk", 4, "tmpfs") as disk:
        server = expose(make_server(dir=disk / "data"))
        fill_disk(disk)
        write_until_refused(server.client(), 1000, 2000)  # The log has some room set aside.
        figures = scrape(server)
        assert figures['disk_state{state="full"}'] == figures["refused_writes_total"] == 1
        server.kill()


@pytest.mark.parametrize("request_bytes, status", [
    (b"GET /metrics?x=1 HTTP/1.0\n\n", 200), (b"HEAD /metrics HTTP/1.1\r\n\r\n", 200),
    (b"GET / HTTP/1.1\r\n\r\n", 404), (b"POST /metrics HTTP/1.1\r\n\r\n", 405),
    (b"FLUSHALL\r\n", 400), (b"GET /metrics HTTP/1.1\r\n".ljust(8192, b"a"), 431)],
    ids=lambda value: str(value)[:20])
def test_each_request_gets_its_status(server, request_bytes, status):
    with Client(expose(server).metrics_port) as scraper:
        scraper.send_raw(request_bytes)
        head, body = scraper.read_until_closed().split(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 %d " % status)
    assert (b"cairn_lsn" in body) == request_bytes.startswith(b"GET /metrics?")


def test_stalled_scrapers_keep_nobody_waiting(server, client):
    expose(server)
    stalled = [server.client(port=server.metrics_port) for _ in range(50)]
    stalled[-1].send_raw(b"GET /met")
    assert client("PING") == "PONG" and scrape(server)["clients"] == 2
    assert stalled[0].read_until_closed() == b""
    stalled[-1].send_raw(b"rics HTTP/1.1\r\n\r\n")
    assert b"cairn_lsn" in stalled[-1].read_until_closed()


def test_it_is_off_by_default_and_can_be_turned_off(server, client):
    assert client("CONFIG", "GET", "metrics-port") == [b"metrics-port", b"0"]
    expose(server)
    assert "Unable to listen" in client.error("CONFIG", "SET", "metrics-port", server.port)
    assert scrape(server)["loading"] == 0
    client("CONFIG", "SET", "metrics-port", 0)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", server.metrics_port))


def test_the_rules_and_the_manual_name_the_metrics_that_there_are(pair):
    served = set(re.findall(r"# TYPE (\w+)", page(pair[0]) + page(pair[1])))
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert set(re.findall(r"cairn_\w+", RULES.read_text().replace("_bucket", ""))) <= served
    assert set(re.findall(r"`(cairn_\w+)", manual.split("## Alerts")[0])) == served
    assert re.findall(r"`(Cairn\w+)`", manual) == ALERTS


def promtool(*arguments, text=None):
    done = subprocess.run([PROMTOOL, *arguments], input=text, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


@needs_promtool
def test_promtool_accepts_the_page(pair):
    for server in pair:
        promtool("check", "metrics", text=page(server))


# What sets each alert off, as changes to a healthy server's series. "a+b" starts at a and gains b.
TROUBLES = {
    "CairnDown": {"up": 0},
    "CairnRefusesWrites": {'disk_state{state="full"}': 1},
    "CairnCommitsStalled": {"uncommitted_age_seconds": 6},
    "CairnDiskLow": {'disk_state{state="low"}': 1},
    "CairnSyncsSlow": {'sync_duration_seconds_bucket{le="+Inf"}': "100+9"},
    "CairnCheckpointsFailing": {"checkpoint_failing": 1},
    "CairnChangesUnsaved": {"checkpoint_age_seconds": 9000, "log_enabled": 0},
    "CairnHistoryShort": {"uptime_seconds": 90000, "history_oldest_lsn": 1, "lsn": 9},
    "CairnReplicaLagging": {'replica_lag_seconds{replica="a:1"}': 31},
    "CairnReplicaCutOff": {"primary_link_up": 0},
    "CairnMemoryNearlyFull": {"data_bytes": 95, "data_limit_bytes": 100},
    "CairnRejectsConnections": {"rejected_connections_total": "0+1"},
}


@needs_promtool
def test_each_alert_fires_for_its_trouble_and_none_on_a_healthy_server(server, client, tmp_path):
    client("SET", "k", 1)
    healthy = scrape(expose(server)) | {"up": 1}

    def case(changes, alerts):
        series = [{"series": 'up{job="cairn"}' if name == "up" else "cairn_" + name,
                   "values": f"{value}x15" if isinstance(value, str) else f"{value:f}+0x15"}
                  for name, value in (healthy | changes).items()]
        return {"interval": "5m", "input_series": series, "promql_expr_test": [{
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "70m",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts]}]}

    cases = [case({}, []), *(case(TROUBLES[alert], [alert]) for alert in ALERTS)]
    plan = tmp_path / "plan.yml"
    plan.write_text(json.dumps(
        {"rule_files": [str(RULES)], "evaluation_interval": "5m", "tests": cases}))
    promtool("test", "rules", plan)
