"""What the packaging tests have in common."""
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

from tests.support import ROOT, Server

JOBS = os.cpu_count()
GIT_URL = ROOT.as_uri()
PROGRAMS = ["cairn-server", "cairn-aof", "cairn-recover", "cairn-crashtest"]


def run(*command: object, **options: Any) -> str:
    """Gives all that a command printed, which must succeed."""
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, errors="replace", **options)
    if done.returncode != 0:
        raise AssertionError(f"{command} exited {done.returncode}:\n{done.stdout[-8000:]}")
    return str(done.stdout)


def clone(folder: Path) -> None:
    run("git", "clone", "--quiet", GIT_URL, folder)


class InstalledServer(Server):
    def __init__(self, scratch: Path, *arguments: object, path: Path, **settings: Any) -> None:
        super().__init__(scratch, *arguments, **settings)
        self.path = path

    def executable(self) -> Path:
        return self.path


def check_server_survives_a_kill(server: Server) -> None:
    """Recovers from a checkpoint and the log after it, with commands that have vector kernels."""
    client = server.client()
    client("SET", "bits", b"\x0f" * 10000)
    client("PFADD", "visitors", *range(5000))
    client("SAVE")
    client("BITOP", "NOT", "flipped", "bits")
    client("PFMERGE", "merged", "visitors")
    client("EVAL", "redis.call('SET', KEYS[1], cjson.encode({1, 2}))", 1, "json")
    visitors = client("PFCOUNT", "visitors")

    client = server.restart()
    assert client("BITCOUNT", "flipped") == 40000
    assert client("PFCOUNT", "merged") == visitors
    assert client("GET", "json") == b"[1,2]"


def check_host_survives_a_kill(host: Path, data: Path, **options: Any) -> None:
    """`host` is built from host/main.c."""
    for count in (1, 2, 3):
        done = subprocess.run([host, data], capture_output=True, text=True, **options)
        assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGKILL, f"{count}\n", "")
