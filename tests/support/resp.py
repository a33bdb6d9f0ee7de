"""RESP2 and RESP3 on the wire. A frame keeps everything that the bytes said, for exact checks."""
from typing import Any, Callable, Iterable

Argument = bytes | str | int | float
# The type byte, and the payload: bytes, a list of frames (a map's are flat), or None for size -1.
Frame = tuple[str, Any]

BLOB_KINDS = "$=!"
AGGREGATE_KINDS = "*~>%"
LINE_KINDS = "+-:,#(_"


def to_bytes(argument: Argument) -> bytes:
    return argument if isinstance(argument, bytes) else str(argument).encode()


def encode_command(arguments: Iterable[Argument]) -> bytes:
    parts = [b"$%d\r\n%b\r\n" % (len(part), part) for part in map(to_bytes, arguments)]
    return b"*%d\r\n%b" % (len(parts), b"".join(parts))


class FrameReader:
    """Reads frames from whatever `receive` returns, which is empty at the end of the stream."""

    def __init__(self, receive: Callable[[], bytes]) -> None:
        self._receive = receive
        self._bytes = b""
        self._at = 0

    @property
    def buffered(self) -> int:
        return len(self._bytes) - self._at

    def _fill(self, size: int) -> None:
        parts, have = [self._bytes[self._at:]], self.buffered
        try:
            while have < size:
                if not (part := self._receive()):
                    raise ConnectionError("the other side closed the connection")
                parts.append(part)
                have += len(part)
        finally:
            self._bytes, self._at = b"".join(parts), 0

    def take(self, size: int) -> bytes:
        if self.buffered < size:
            self._fill(size)
        self._at += size
        return self._bytes[self._at - size:self._at]

    def frame(self) -> Frame:
        while (end := self._bytes.find(b"\r\n", self._at)) < 0:
            self._fill(self.buffered + 1)
        kind, line = chr(self._bytes[self._at]), self._bytes[self._at + 1:end]
        self._at = end + 2
        if kind in LINE_KINDS:
            return kind, line
        if kind not in BLOB_KINDS and kind not in AGGREGATE_KINDS:
            raise ValueError(f"not a RESP frame: {kind!r} then {line[:80]!r}")
        if (size := int(line)) < 0:
            return kind, None
        if kind in AGGREGATE_KINDS:
            return kind, [self.frame() for _ in range(size * 2 if kind == "%" else size)]
        blob = self.take(size + 2)
        if not blob.endswith(b"\r\n"):
            raise ValueError(f"a string is not of its stated size {size}: {blob[:80]!r}")
        return kind, blob[:-2]
