"""A server process with a scratch folder and a loopback port of its own."""
import os
import signal
import socket
import subprocess
from pathlib import Path
from typing import Any, Sequence

from tests.support.client import Client
from tests.support.programs import check_no_sanitizer_report, peer_program, program
from tests.support.waiting import PATIENCE_S, wait_until


class ServerExited(Exception):
    """The server ended instead of starting."""

    def __init__(self, status: int, log: str) -> None:
        super().__init__(f"the server exited {status}:\n{log}")
        self.status = status
        self.log = log


class Server:
    """Server(scratch, appendfsync="no") runs cairn-server with --appendfsync no.

    An underscore in a setting's name stands for a hyphen, a list gives several values, and None
    leaves the flag out. `arguments`, such as a config file, go before the flags. `wrapper` is a
    command that runs the server, such as prlimit, and `env` adds to the environment.
    """

    def __init__(self, scratch: Path, *arguments: object, wrapper: Sequence[str] = (),
                 env: dict[str, str] | None = None, **settings: object) -> None:
        scratch.mkdir(parents=True, exist_ok=True)
        self.scratch = scratch
        self.arguments = arguments
        self.wrapper = wrapper
        self.env = env or {}
        self._reservations: list[socket.socket] = []
        self.port = self.reserve_port()
        self.settings = {"port": self.port, "dir": scratch / "data"} | settings
        self._output = scratch / "server.out"
        self._process: subprocess.Popen[bytes] | None = None
        self._clients: list[Client] = []

    def reserve_port(self) -> int:
        """A socket that is bound but not listening keeps the port ours while the server is down."""
        reservation = socket.socket()
        self._reservations.append(reservation)
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        return int(reservation.getsockname()[1])

    @property
    def dir(self) -> Path:
        """The data folder."""
        return Path(str(self.settings["dir"]))

    @property
    def process(self) -> "subprocess.Popen[bytes]":
        if self._process is None:
            raise AssertionError("the server is not running")
        return self._process

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def log(self) -> str:
        """All that the latest run has printed."""
        return self._output.read_text(errors="replace")

    def executable(self) -> Path:
        return program("cairn-server")

    def command_line(self) -> list[str]:
        words = [*self.wrapper, self.executable(), *self.arguments]
        for name, value in self.settings.items():
            if value is not None:
                words.append("--" + name.replace("_", "-"))
                words += value if isinstance(value, list) else [value]
        return [str(word) for word in words]

    def spawn(self, **settings: object) -> None:
        """Starts the process without waiting for it. `settings` stay for later starts."""
        if self._process is not None:
            raise AssertionError("the server is already running")
        self.settings |= settings
        with self._output.open("wb") as output:
            self._process = subprocess.Popen(
                self.command_line(), stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                cwd=self.scratch, env={**os.environ, **self.env})

    def start(self, **settings: object) -> "Server":
        """Returns once the server answers, or raises ServerExited."""
        self.spawn(**settings)
        wait_until(self._answers, "the server to start")
        return self

    def start_refused(self, **settings: object) -> ServerExited:
        """For a start that must fail: gives the exit `status` and the `log`."""
        self.spawn(**settings)
        return ServerExited(self.wait(), self.log)

    def _address(self) -> int | Path:
        return Path(str(self.settings["unixsocket"])) if self.settings["port"] == 0 else self.port

    def _answers(self) -> bool:
        if self.process.poll() is not None:
            raise ServerExited(self.wait(), self.log)
        try:
            with Client(self._address()) as client:
                if password := self.settings.get("requirepass"):  # or NOAUTH would hide LOADING
                    client.send("AUTH", str(password))
                    client.read()
                client.send("PING")
                return not str(client.read()).startswith("LOADING")
        except (ConnectionError, FileNotFoundError):
            return False

    def client(self, protocol: int = 2, port: int | None = None) -> Client:
        """A new connection, closed along with this object."""
        self._clients.append(Client(port or self._address(), protocol))
        return self._clients[-1]

    def wait(self) -> int:
        """Waits for the process to end and gives its status, negative for a signal."""
        process = self.process
        wait_until(lambda: process.poll() is not None, "the server to exit", PATIENCE_S)
        self._process = None
        check_no_sanitizer_report(self.log)
        return process.returncode

    def _end(self, how: signal.Signals, *statuses: int) -> None:
        self.process.send_signal(how)
        if (status := self.wait()) not in statuses:
            raise ServerExited(status, self.log)

    def kill(self) -> None:
        self._end(signal.SIGKILL, -signal.SIGKILL)

    def stop(self) -> None:
        """Sends SIGTERM and expects a clean exit."""
        self._end(signal.SIGTERM, 0)

    def restart(self, *, kill: bool = True, **settings: object) -> Client:
        """Kills or stops the server, starts it again, and connects."""
        if kill:
            self.kill()
        else:
            self.stop()
        return self.start(**settings).client()

    @property
    def running(self) -> bool:
        """Whether it was started, and not yet seen to end."""
        return self._process is not None

    def close(self) -> None:
        """Kills the server, and fails if it had crashed unnoticed."""
        try:
            if self.running:
                self._end(signal.SIGKILL, -signal.SIGKILL, 0)
        finally:
            for client in self._clients:
                client.close()
            for reservation in self._reservations:
                reservation.close()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class RedisServer(Server):
    """Redis 8.8 or, with peer="valkey", Valkey 9.1. By default it saves nothing."""

    def __init__(self, scratch: Path, *arguments: object, peer: str = "redis",
                 **settings: Any) -> None:
        defaults: dict[str, Any] = {"bind": "127.0.0.1", "save": ""}
        super().__init__(scratch, *arguments, **(defaults | settings))
        self.peer = peer
        self.dir.mkdir(exist_ok=True)

    def executable(self) -> Path:
        return peer_program(f"{self.peer}-server")
