"""`cairn-crashtest failover` finds what is lost, and cleans up. test_sentinel.py uses it too."""
import os
import re
import select
import signal
import subprocess

import pytest

from tests.support import peer_program, program, run_tool, wait_until

pytestmark = pytest.mark.redis

FAILOVER = ["failover", "--sentinel", peer_program("redis-sentinel")]
SOME = r"[1-9][\d,]*"


def failover(*arguments, status, tmp_path):
    return run_tool("cairn-crashtest", *FAILOVER, *arguments, status=status,
                    env=os.environ | {"TMPDIR": str(tmp_path)})


@pytest.mark.parametrize("server, fault", [("redis", "wipe"), ("cairn", "isolate")])
def test_it_counts_what_is_lost_without_a_group_and_keeps_the_logs(tmp_path, server, fault):
    command = peer_program("redis-server") if server == "redis" else program("cairn-server")
    # On a busy machine a round can miss the primary, or find no write under way.
    run = failover("--only", fault, "--rounds", 3, "--", command, status=1, tmp_path=tmp_path)
    assert re.search(f"^FAILED: 3 rounds .* {SOME} lost, 0 wrong, 0 rounds", run.stdout, re.M)
    kept, = tmp_path.iterdir()
    assert f"logs kept in {kept}" in run.stdout
    assert "round 1: " in (kept / "story.log").read_text()
    assert "+monitor" in (kept / "sentinel-3.log").read_text()


def test_a_server_that_does_not_start_is_quoted(tmp_path):
    run = failover("--", tmp_path / "absent", status=1, tmp_path=tmp_path)
    assert "did not start" in run.stderr and "No such file" in run.stderr


def test_nothing_outlives_a_tester_that_is_killed(tmp_path):
    """Not even the stopped child of a stopped wrapper."""
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\ntrap "" HUP\n"{program("cairn-server")}" "$@" &\n'
                       f'echo $$ $! >>"{tmp_path}/pids"\nwait\n')
    wrapper.chmod(0o700)
    command = [program("cairn-crashtest"), *FAILOVER, "--only", "stop", "--", wrapper]

    def logs(pattern):
        return "".join(path.read_text() for path in tmp_path.glob(f"cairn-failover-*/{pattern}"))

    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as tester:
        try:
            wait_until(lambda: "stop server" in logs("story.log"), "the first round")
            pids = {*(tmp_path / "pids").read_text().split(),
                    *re.findall(r"^(\d+):X ", logs("sentinel-*.log"), re.M)}
            handles = [os.pidfd_open(int(pid)) for pid in pids]
        finally:
            tester.kill()
    survivors = [handle for handle in handles if not select.select([handle], [], [], 10)[0]]
    for handle in survivors:
        signal.pidfd_send_signal(handle, signal.SIGKILL)
    for handle in handles:
        os.close(handle)
    assert (len(handles), survivors) == (9, [])


@pytest.mark.parametrize("arguments, words", [
    ([], "command"), (["--only", "flood", "--", "x"], "one of: kill stop"),
    (["--machines", 4, "--", "x"], "3 or 5"), (["--wait", 3, "--", "x"], "only 2 replicas"),
    (["--", "x", "--dir", "y"], "leave out --dir")])
def test_wrong_usage_exits_with_2(tmp_path, arguments, words):
    assert words in failover(*arguments, status=2, tmp_path=tmp_path).stderr
