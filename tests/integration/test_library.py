"""libcairn as its users get it: the shared library, and the example built on it."""
import subprocess
import sys

import pytest

from tests.support import BUILD, run_tool


def symbols(which):
    listing = subprocess.run(["nm", "-D", "--just-symbols", which, BUILD / "lib/libcairn.so"],
                             check=True, capture_output=True, text=True).stdout
    return {name.split("@")[0] for name in listing.split()}


def test_library_exports_only_its_own_names():
    exported = symbols("--defined-only")
    assert "cairn_open" in exported
    assert [name for name in exported if not name.startswith("cairn_")] == []


def test_library_cannot_exit_print_or_handle_signals():
    forbidden = {"exit", "_exit", "printf", "puts", "perror", "stdout", "stderr", "signal",
                 "sigaction"}
    assert symbols("--undefined-only") & forbidden == set()


def test_library_brings_no_allocator():
    loaded = subprocess.check_output(["ldd", BUILD / "lib/libcairn.so"], text=True)
    assert "liblmdb" in loaded and "malloc" not in loaded


HOST = """
import ctypes, os, sys
cairn, db = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
settings = (ctypes.c_char_p * 3)(b"maxmemory", b"20mb", None)
own_data = os.urandom(100_000).replace(b"\\0", b"x") * 500
assert cairn.cairn_open(None, settings, ctypes.byref(db), None) == 0
def call(*arguments):
    return cairn.cairn_call(db, None, None, *arguments, None)
def fill():
    return sum(call(b"SET", b"%d" % i, own_data[:100_000]) == 0 for i in range(400))
print(fill(), call(b"FLUSHALL", b"SYNC"), fill(), call(b"EVAL", b"return cjson.encode({})", b"0"))
"""


def test_library_loads_at_run_time_and_counts_only_its_own_memory():
    if any("san_" in name for name in symbols("--undefined-only")):
        pytest.skip("a sanitizer's runtime cannot be loaded late")
    output = subprocess.check_output([sys.executable, "-c", HOST, BUILD / "lib/libcairn.so"])
    stored, flush_status, stored_again, script_status = map(int, output.split())
    assert 150 < stored < 215 and 150 < stored_again < 215
    assert flush_status == script_status == 0


def test_library_server_and_tools_share_a_folder(make_server):
    server = make_server(start=False)
    assert run_tool("leaderboard", server.dir, "ada", 30).stdout == "games played: 1\nada 30\n"
    client = server.start().client()
    assert client("ZINCRBY", "scores", 5, "ada") == b"35"
    assert str(server.dir) in run_tool("leaderboard", server.dir, "bo", 1, status=1).stderr
    server.kill()
    assert run_tool("leaderboard", server.dir, "bo", 40).stdout.endswith("bo 40\nada 35\n")
    run_tool("cairn-recover", "check", server.dir)
