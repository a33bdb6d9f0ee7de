#!/usr/bin/python3 -IS
"""keeper.py FOLDER METHOD keeps tokens in files by that method, and prints each once it is kept.

keeper.py FOLDER ACKNOWLEDGED is its check.
"""
import ctypes
import mmap
import os
import sys
import time
from collections.abc import Iterator

SIZE = 16  # of a token


def tokens() -> Iterator[bytes]:
    while True:
        token = os.urandom(SIZE // 2).hex().encode()
        yield token
        os.write(1, token + b"\n")
        time.sleep(0.001)


def sync(path: str) -> None:
    fd = os.open(path, os.O_RDONLY)
    os.fsync(fd)
    os.close(fd)


def create(flags: int = 0) -> int:
    fd = os.open(os.urandom(4).hex(), os.O_RDWR | os.O_CREAT | flags)
    sync(".")
    return fd


def append(method: str) -> None:
    fd = create({"O_SYNC": os.O_SYNC, "O_DSYNC": os.O_DSYNC}.get(method, 0))
    for token in tokens():
        os.write(fd, token)
        if method == "fdatasync":
            os.fdatasync(fd)
        if method == "sync_file_range":
            whole = ctypes.c_int64(0)
            assert ctypes.CDLL(None).sync_file_range(fd, whole, whole, 7) == 0


def store_in_mapping(method: str) -> None:
    fd = create()
    os.posix_fallocate(fd, 0, 256 * 1024)
    mapping = mmap.mmap(fd, 0)
    for token in tokens():
        mapping.write(token)
        if method == "mmap and msync":
            mapping.flush()


def publish(method: str) -> None:
    os.makedirs("a/b", exist_ok=True)
    for token in tokens():
        name = token.decode()
        with open(f"{name}.new", "wb") as file:
            file.write(token)
        sync(file.name)
        if method == "link":
            os.link(file.name, f"a/b/{name}")
        else:
            os.rename(file.name, f"a/b/{name}")
        sync("a" if method.endswith("wrong folder") else "a/b")


def check(acknowledged: str) -> None:
    kept: set[bytes] = set()
    for folder, _, names in os.walk("."):
        for name in names:
            with open(f"{folder}/{name}", "rb") as file:
                data = b"" if name.endswith(".new") else file.read()
            kept.update(data[at:at + SIZE] for at in range(0, len(data), SIZE))
    with open(acknowledged, "rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip() not in kept:
                print("lost", number)


os.chdir(sys.argv[1])
if "/" in sys.argv[2]:
    check(sys.argv[2])
elif sys.argv[2].startswith("mmap"):
    store_in_mapping(sys.argv[2])
elif sys.argv[2].startswith(("rename", "link")):
    publish(sys.argv[2])
else:
    append(sys.argv[2])
