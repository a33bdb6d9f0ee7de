"""Looking at, damaging and confining data folders."""
import contextlib
import subprocess
from pathlib import Path
from typing import Iterator

import pytest


def segments(folder: Path) -> list[Path]:
    return sorted(folder.glob("log-*.aof"))


def checkpoints(folder: Path) -> list[Path]:
    return sorted(folder.glob("checkpoint-*.mdb"))


def contents(folder: Path) -> dict[str, bytes]:
    """Every file but the lock, to show that nothing has changed."""
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "LOCK"}


def flip_bit(path: Path, at: int | bytes, bit: int = 0) -> None:
    """Flips one bit at an offset, or where those bytes first occur."""
    data = bytearray(path.read_bytes())
    data[at if isinstance(at, int) else data.index(at)] ^= 1 << bit
    path.write_bytes(data)


@contextlib.contextmanager
def small_disk(mount_point: Path, megabytes: int) -> Iterator[Path]:
    """A file system of that size. It has a mount namespace of its own, so none is left over."""
    mount_point.mkdir()
    script = f'mount -t tmpfs -o size={megabytes}m small "$0" && echo ready && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(mount_point)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True) as holder:
        assert holder.stdout is not None
        if (answer := holder.stdout.readline().strip()) != "ready":
            pytest.skip(f"mounting a file system is not permitted here: {answer}")
        yield Path(f"/proc/{holder.pid}/root{mount_point}")


def fill_disk(folder: Path, leaving_bytes: int = 0) -> Path:
    """Takes the free space with one file, and returns it."""
    ballast = folder / "ballast"
    with ballast.open("wb", buffering=0) as file:
        with contextlib.suppress(OSError):
            while file.write(bytes(1 << 16)):
                pass
        file.truncate(max(file.tell() - leaving_bytes, 0))
    return ballast
