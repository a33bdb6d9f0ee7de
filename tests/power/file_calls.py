#!/usr/bin/python3 -IS
"""file_calls.py FOLDER fails unless calls on files there do what they do on a real disk."""
import ctypes
import errno
import fcntl
import os
import sys
from collections.abc import Callable


def error_of(call: Callable[..., object], *arguments: object) -> int | None:
    try:
        call(*arguments)
    except OSError as error:
        return error.errno
    return None


os.chdir(sys.argv[1])
os.mkdir(top := os.urandom(4).hex())
os.chdir(top)
fd = os.open("a", os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
os.pwrite(fd, b"end", 5000)
assert os.pread(fd, 9000, 0) == bytes(5000) + b"end"

fcntl.flock(fd, fcntl.LOCK_EX)
fcntl.lockf(fd, fcntl.LOCK_EX)
if os.fork() == 0:
    other = os.open("a", os.O_RDWR)
    at_once = fcntl.LOCK_EX | fcntl.LOCK_NB
    errors = {error_of(fcntl.flock, other, at_once), error_of(fcntl.lockf, other, at_once)}
    os._exit(errors != {errno.EAGAIN})
assert os.wait()[1] == 0

fallocate = ctypes.CDLL(None).fallocate
fallocate.argtypes = [ctypes.c_int, ctypes.c_int, ctypes.c_int64, ctypes.c_int64]
KEEP_SIZE, PUNCH_HOLE = 1, 2
room = os.statvfs(".").f_bavail
assert fallocate(fd, KEEP_SIZE, 0, 1 << 20) == 0 and os.fstat(fd).st_size == 5003
assert os.statvfs(".").f_bavail < room - 250
assert fallocate(fd, KEEP_SIZE | PUNCH_HOLE, 5001, 1) == 0 and os.pread(fd, 3, 5000) == b"e\0d"
assert error_of(os.posix_fallocate, fd, 0, 1 << 40) == errno.ENOSPC
assert error_of(os.pwrite, fd, b"x", 1 << 40) == errno.ENOSPC

os.mkdir("folder")
os.link("a", "folder/b")
os.symlink("folder/b", "c")
os.chmod("a", 0o640)
assert os.path.samefile("a", "c") and os.stat("c").st_nlink == 2
assert os.stat("folder/b").st_mode == 0o100640
assert error_of(os.rmdir, "folder") == errno.ENOTEMPTY
assert error_of(os.mkdir, "x" * 256) == errno.ENAMETOOLONG
os.rename("folder", "moved")
assert sorted(os.listdir()) == ["a", "c", "moved"]
open("moved/b", "w").close()
assert os.fstat(fd).st_size == 0

os.remove("a")
os.remove("moved/b")
os.write(fd, b"still open")
assert os.fstat(fd).st_nlink == 0 and os.pread(fd, 99, 0) == b"still open"

for number in range(200):
    os.mknod(f"moved/{number:0200}")
for entry in os.scandir("moved"):
    os.remove(entry)
os.rmdir("moved")
print("done")
