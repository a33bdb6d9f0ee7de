"""Looking at, damaging and confining data folders."""
import contextlib
import os
import subprocess
from pathlib import Path
from typing import ContextManager, Iterator

import pytest

from tests.support.programs import program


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
def mounted(mount_point: Path, *arguments: str) -> Iterator[Path]:
    """A file system, by mount's arguments. It has a namespace of its own, so none is left over."""
    mount_point.mkdir()
    script = 'mount "$@" "$0" && echo ready && exec cat'
    unshare = ["unshare", "--mount"] + ["--map-root-user"] * (os.geteuid() != 0)
    command = [*unshare, "sh", "-c", script, str(mount_point), *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True) as holder:
        assert holder.stdout is not None
        if (answer := holder.stdout.readline().strip()) != "ready":
            pytest.skip(f"mounting a file system is not permitted here: {answer}")
        yield Path(f"/proc/{holder.pid}/root{mount_point}")


def small_disk(mount_point: Path, megabytes: int, kind: str = "tmpfs") -> ContextManager[Path]:
    """A file system of that size. Any kind but tmpfs needs root and a loop device."""
    if kind == "tmpfs":
        return mounted(mount_point, "-t", "tmpfs", "-o", f"size={megabytes}m", "small")
    image = mount_point.with_suffix(".img")
    with image.open("wb") as file:
        file.truncate(megabytes << 20)
    subprocess.run([f"/sbin/mkfs.{kind}", "-q", image], check=True, capture_output=True)
    return mounted(mount_point, "-o", "loop", str(image))


def fill_disk(folder: Path, leaving_bytes: int = 0) -> Path:
    """Takes the free space with one file, and returns it.

    That includes what a server frees meanwhile, so stop one that has old files to give up.
    """
    ballast = folder / "ballast"
    with ballast.open("wb", buffering=0) as file:
        with contextlib.suppress(OSError):
            while file.write(bytes(1 << 16)):
                pass
        file.truncate(max(file.tell() - leaving_bytes, 0))
    return ballast


@contextlib.contextmanager
def following(source: Path, target: Path) -> Iterator[subprocess.Popen[bytes]]:
    """`cairn-recover backup --follow`, while the block runs."""
    command: list[str | Path] = [
        program("cairn-recover"), "backup", source, "--to", target, "--follow"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as follower:
        try:
            yield follower
        finally:
            follower.kill()
