"""A client that adds nothing to what is sent and guesses nothing about what comes back.

    client("SET", "k", 1) == "OK"       a status is str
    client("GET", "k") == b"1"          a string is bytes
    client.error("LPUSH", "k", 1)       the text of the error that must come
    client.pipeline([("INCR", "k")])    a list of replies, errors among them as ReplyError

Other replies are int, float, bool, None, list, set, dict and Push.
"""
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Iterable, Sequence

from tests.support.resp import Argument, Frame, FrameReader, encode_command
from tests.support.waiting import PATIENCE_S, wait_until

RECEIVE_BYTES = 1 << 16


class ReplyError(Exception):
    """An error reply; str() gives its text."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ReplyError) and self.args == other.args

    def __hash__(self) -> int:
        return hash(self.args)


class Push(list[Any]):
    """A RESP3 push. It equals the plain list that RESP2 would give."""


def to_value(frame: Frame) -> Any:
    kind, payload = frame
    if payload is None or kind == "_":
        return None
    if isinstance(payload, list):
        items = [to_value(item) for item in payload]
        if kind == "%":
            return dict(zip(items[::2], items[1::2]))
        if kind == "~" and not any(isinstance(item, (list, dict)) for item in items):
            return set(items)
        return Push(items) if kind == ">" else items
    match kind:
        case "+": return payload.decode(errors="surrogateescape")
        case "-" | "!": return ReplyError(payload.decode(errors="surrogateescape"))
        case ":" | "(": return int(payload)
        case ",": return float(payload)
        case "#": return payload == b"t"
        case "=": return payload[len("txt:"):]
    return payload


def parse_info(reply: bytes) -> dict[str, Any]:
    """INFO's fields, whole numbers as int and the rest as str."""
    lines = reply.decode(errors="surrogateescape").splitlines()
    fields = (line.split(":", 1) for line in lines if line and not line.startswith("#"))
    return {name: int(text) if text.removeprefix("-").isdigit() else text for name, text in fields}


class Client:
    def __init__(self, address: int | Path, protocol: int = 2) -> None:
        """Connects to a port on 127.0.0.1, or to a Unix socket."""
        if isinstance(address, int):
            self.socket = socket.create_connection(("127.0.0.1", address), PATIENCE_S)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(PATIENCE_S)
            self.socket.connect(str(address))
        self.reader = FrameReader(lambda: self.socket.recv(RECEIVE_BYTES))
        if protocol != 2:
            self("HELLO", protocol)

    def close(self) -> None:
        self.socket.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def send_raw(self, data: bytes) -> None:
        self.socket.sendall(data)

    def send(self, *arguments: Argument) -> None:
        self.send_raw(encode_command(arguments))

    def read(self) -> Any:
        """The next reply or push. An error is returned, not raised."""
        return to_value(self.reader.frame())

    def read_raw(self, size: int) -> bytes:
        return self.reader.take(size)

    def has_reply(self, within_s: float = 0) -> bool:
        """Whether a read would find something, or the end of the connection."""
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        return self.reader.buffered > 0 or bool(poll.poll(within_s * 1000))

    def read_until_closed(self) -> bytes:
        """Everything that arrives before the server closes the connection."""
        parts = [self.reader.take(self.reader.buffered)]
        try:
            while part := self.socket.recv(RECEIVE_BYTES):
                parts.append(part)
        except ConnectionResetError:
            pass
        return b"".join(parts)

    def __call__(self, *arguments: Argument) -> Any:
        self.send(*arguments)
        if isinstance(reply := self.read(), ReplyError):
            raise reply
        return reply

    def error(self, *arguments: Argument) -> str:
        self.send(*arguments)
        if not isinstance(reply := self.read(), ReplyError):
            raise AssertionError(f"expected an error, not {reply!r}")
        return str(reply)

    def exchange(self, requests: bytes, count: int) -> list[Frame]:
        """Sends `requests` while it reads `count` frames, so that no buffer's size matters."""
        with ThreadPoolExecutor(1) as sender:
            sender.submit(self.send_raw, requests)
            return [self.reader.frame() for _ in range(count)]

    def pipeline(self, commands: Iterable[Sequence[Argument]]) -> list[Any]:
        requests = [encode_command(command) for command in commands]
        return [to_value(frame) for frame in self.exchange(b"".join(requests), len(requests))]

    def info(self, *sections: str) -> dict[str, Any]:
        return parse_info(self("INFO", *sections))

    def wait_for_blocked(self, count: int = 1) -> None:
        """Returns once just that many of the server's clients are blocked."""
        wait_until(lambda: int(self.info("clients")["blocked_clients"]) == count,
                   f"{count} blocked clients")
