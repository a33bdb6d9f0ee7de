"""cairn-crashtest as a user runs it."""
import re
import socket

import pytest

from tests.support import run_tool
from tests.support.programs import peer_program, program

SOME = r"[1-9][\d,]*"


def crashtest(*arguments, status=0):
    return run_tool("cairn-crashtest", *arguments, status=status)


def last_line(run):
    return run.stdout.splitlines()[-1]


def test_short_campaign_meets_every_kind_of_fault_and_no_violation():
    run = crashtest("--seed", 1, "--trials", 48)
    assert re.fullmatch(r"ok: 1,200 crashes .* from seed 1, 0 violations", last_line(run))
    coverage = " ".join(run.stdout.splitlines()[:6])
    assert " 0 " not in coverage


@pytest.mark.parametrize("subject", ["store", "server"])
def test_seed_decides_everything(subject):
    def trace(seed, trials=1):
        run = crashtest("--only", subject, "--seed", seed, "--trials", trials, "--trace")
        return run.stdout[:run.stdout.rindex("work: ")]
    assert trace(7) != trace(8)
    assert trace(7) + trace(8) + trace(9) == trace(7, trials=3)


@pytest.mark.parametrize("policy", ["always", "everysec", "no"])
def test_kills_lose_nothing(policy):
    run = crashtest("kill", "--rounds", 2, "--", program("cairn-server"), "--appendfsync", policy)
    assert re.fullmatch(f"ok: 2 kills in .*, {SOME} acknowledged writes, 0 lost, 0 wrong values",
                        last_line(run))


def test_kills_count_what_a_server_without_a_log_loses():
    run = crashtest("kill", "--rounds", 2, "--seed", 1, "--", program("cairn-server"),
                    "--port", "{port}", "--dir", "{dir}/data", "--appendonly", "no", status=1)
    assert re.fullmatch(f"FAILED: 2 kills .* writes, {SOME} lost, 0 wrong values", last_line(run))


@pytest.mark.redis
def test_kills_work_on_redis():
    run = crashtest("kill", "--rounds", 2, "--", peer_program("redis-server"),
                    "--appendonly", "yes", "--appendfsync", "always")
    assert last_line(run).startswith("ok: 2 kills")


def test_port_in_use_is_left_alone():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        run = crashtest("kill", "--", program("cairn-server"), "--port", port, status=1)
        assert f"port {port} of 127.0.0.1: Address already in use" in run.stderr
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_server_that_does_not_start_is_quoted(tmp_path):
    run = crashtest("kill", "--", tmp_path / "absent", status=1)
    assert "did not start" in run.stderr and "No such file" in run.stderr


@pytest.mark.parametrize("arguments", [["kill"], ["--seconds", "0"], ["--seed", "x"], ["extra"],
                                       ["--only", "disk"]])
def test_wrong_usage_exits_with_2(arguments):
    assert crashtest(*arguments, status=2).stderr
