"""For tests of what is kept: values to check, and faults to keep them through."""
import os
import random
import subprocess

import pytest

from tests.support import wait_until


def fill(client, count, size=100, prefix="key"):
    values = {f"{prefix}:{i}": random.Random(i).randbytes(size) for i in range(count)}
    assert set(client.pipeline(("SET", *item) for item in values.items())) == {"OK"}
    return values


def holds(client, values):
    return client("MGET", *values) == list(values.values())


def wait_for_checkpoint(client):
    def finished():
        info = client.info("persistence")
        busy = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")
        return not any(info[name] for name in busy) and info
    return wait_until(finished, "the checkpoint")


def with_fault(call, fault):
    """Arguments for make_server that have strace tamper with a system call."""
    if subprocess.run(f"strace -o {os.devnull} true", shell=True).returncode:
        pytest.skip("strace is not installed, or tracing is not permitted here")
    return {"env": {"ASAN_OPTIONS": "detect_leaks=0"},
            "wrapper": ["strace", "-D", "-f", "-o", os.devnull, "-e", f"trace={call}",
                        "-e", f"inject={call}:{fault}"]}
