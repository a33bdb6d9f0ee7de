"""A server under measurement, and the loads that are put on it."""
import contextlib
import itertools
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator

from tests.support import Client, RedisServer, ReplyError, Server, program
from tests.support.tls import Authority

SCRATCH = os.environ.get("CAIRN_SCRATCH", "/var/tmp")  # A real disk: a sync on tmpfs is free.
PATIENCE_S = 300
SMALL_COUNT = 200_000  # Counts up to this give a row its shape, so --scale leaves them alone.

Settings = dict[str, Any]


@dataclass(frozen=True)
class Load:
    """A run of respload, whose --help explains the placeholders and the options."""
    command: str
    pipeline: int = 1
    clients: int = 50
    keys: int = 1_000_000
    fields: int = 100
    value_size: int = 64
    compressible: bool = False
    protocol: int = 2
    subscribers: int = 0
    other_percent: int = 0
    unix: bool = False
    requests: int | None = None
    seconds: float | None = None


def fill(count: int, command: str, **options: Any) -> Load:
    """Sends `count` requests quickly. Unless `keys` is given, @s is different in each."""
    defaults: dict[str, Any] = {"clients": 4, "pipeline": 256, "keys": count}
    return Load(command, requests=count, **(defaults | options))


@dataclass(frozen=True)
class Outcome:
    requests: int
    nulls: int
    seconds: float
    cpu_seconds: float  # of the load generator
    p99_us: int
    p999_us: int
    max_us: int
    other_max_us: int


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="cairn-bench-", dir=SCRATCH)


class Subject:
    """Counts and durations given to it are at full size, and it applies the scale."""

    def __init__(self, name: str, server: Server, scale: float) -> None:
        self.name = name
        self.server = server
        self.scale = scale
        self.history: list[Outcome] = []
        self.last_load: Load | None = None
        self._has_checkpoint = False
        self._seeds = itertools.count()  # So every server gets the same requests.

    def scaled(self, count: int) -> int:
        return count if count <= SMALL_COUNT else max(SMALL_COUNT, round(count * self.scale))

    def start(self) -> float:
        """Gives the seconds until a data command is answered."""
        began = time.monotonic()
        self.server.spawn()
        while self.server.process.poll() is None and time.monotonic() - began < PATIENCE_S:
            with contextlib.suppress(ConnectionError, ReplyError):
                self.client = self.connect()
                self.client("EXISTS", "ready?")
                return time.monotonic() - began
            time.sleep(0.004)
        raise RuntimeError(f"{self.name} did not start: {self.server.log}")

    def connect(self) -> Client:
        client = self.server.client()
        client.socket.settimeout(PATIENCE_S)
        return client

    def _options(self, load: Load) -> list[str]:
        tls_port = self.server.settings.get("tls_port")
        options = {
            "port": tls_port or self.server.port,
            "socket": load.unix and self.server.settings["unixsocket"],
            "clients": load.clients, "pipeline": load.pipeline, "subscribers": load.subscribers,
            "keys": self.scaled(load.keys), "fields": self.scaled(load.fields),
            "value-size": load.value_size, "protocol": load.protocol, "seed": next(self._seeds),
            "other-percent": load.other_percent,
            "requests": load.requests and self.scaled(load.requests),
            "milliseconds": load.seconds and round(1000 * max(load.seconds * self.scale, 0.2)),
        }
        flags = ["--compressible"] * load.compressible + ["--tls"] * bool(tls_port)
        return flags + [f"--{name}={value}" for name, value in options.items() if value]

    def run(self, load: Load, meanwhile: Callable[["subprocess.Popen[str]"], object] | None = None,
            ) -> Outcome:
        """Runs a load to its end. `meanwhile` is called once, with the generator's process."""
        words = [str(program("respload")), *self._options(load), "--", *shlex.split(load.command)]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              text=True) as generator:
            if meanwhile:
                meanwhile(generator)
            output = generator.communicate()[0]
        if generator.returncode:
            raise RuntimeError(f"{self.name}: {output.strip()}")
        self.history.append(Outcome(**json.loads(output)))
        self.last_load = load
        return self.history[-1]

    def run_watched(self, load: Load, sample: Callable[[], object]) -> Outcome:
        """Calls `sample` over and over while the load lasts."""
        def watch(generator: "subprocess.Popen[str]") -> None:
            sample()
            while generator.poll() is None:
                sample()
        return self.run(load, watch)

    def checkpoint(self, while_waiting: Callable[[], object] = lambda: None) -> float:
        """Gives the seconds that one BGREWRITEAOF takes."""
        began = time.monotonic()
        self.client("BGREWRITEAOF")
        while True:
            info = self.client.info("persistence")
            if not info["aof_rewrite_in_progress"] and not info["aof_rewrite_scheduled"]:
                break
            while_waiting()
            time.sleep(0.02)
        if info["aof_last_bgrewrite_status"] != "ok":
            raise RuntimeError(f"{self.name}: the checkpoint failed")
        self._has_checkpoint = True
        return time.monotonic() - began

    def settle(self) -> None:
        """Waits for the log: the peers may hold acknowledged writes back for two seconds."""
        time.sleep(2.5)

    def restart(self) -> float:
        """Kills the server, and gives the seconds that it takes to come back with every key."""
        keys = self.client("DBSIZE")
        self.settle()
        self.server.kill()
        seconds = self.start()
        if self.client("DBSIZE") != keys:
            raise RuntimeError(f"{self.name} lost keys in the restart")
        return seconds

    def restart_from_checkpoint(self) -> float:
        if not self._has_checkpoint:
            self.checkpoint()
        return self.restart()

    def forks(self) -> list[int]:
        pid = self.server.pid
        return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def memory_bytes(self) -> int:
        """The proportional set size of the server and its forks."""
        total_kb = 0
        for pid in [self.server.pid, *self.forks()]:
            with contextlib.suppress(OSError, IndexError):  # A fork has just ended.
                rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
                total_kb += int(rollup.split("Pss:")[1].split()[0])
        return total_kb * 1024

    def disk_bytes(self) -> int:
        total = 0
        for path in self.server.dir.rglob("*"):
            with contextlib.suppress(FileNotFoundError):
                total += path.stat().st_blocks * 512
        return total

    def cpu_seconds(self) -> float:
        """Of all its threads, in the kernel too. The clock is clock_getcpuclockid's."""
        return time.clock_gettime(~self.server.pid << 3 | 2)


def slow_sync(delay_us: int) -> dict[str, str]:
    library = program("slow_sync.so")
    if not library.exists():  # The loader would only warn, and the disk would be fast.
        raise RuntimeError(f"{library} is not built")
    return {"LD_PRELOAD": str(library), "SYNC_DELAY_US": str(delay_us)}


@contextlib.contextmanager
def started(name: str, settings: Settings, scale: float,
            sync_delay_us: int = 0) -> Iterator[Subject]:
    """Runs "cairn", "Redis" or "Valkey" on an empty folder, each sync taking that much longer."""
    with scratch_folder() as folder:
        scratch = Path(folder)
        settings = {"bind": "127.0.0.1", "unixsocket": scratch / "socket", **settings}
        with (Server(scratch, **settings) if name == "cairn"
              else RedisServer(scratch, peer=name.lower(), **settings)) as server:
            if "tls_auth_clients" in settings:
                Authority(scratch / "tls").secure(server)
            if sync_delay_us:
                server.env |= slow_sync(sync_delay_us)
            subject = Subject(name, server, scale)
            subject.start()
            try:
                yield subject
            finally:
                for pid in subject.forks() if server.running else []:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
