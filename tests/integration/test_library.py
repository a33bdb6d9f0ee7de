"""libcairn as its users get it: the shared library, and the example built on it."""
import subprocess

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


def test_library_server_and_tools_share_a_folder(make_server):
    server = make_server(start=False)
    assert run_tool("leaderboard", server.dir, "ada", 30).stdout == "games played: 1\nada 30\n"
    client = server.start().client()
    assert client("ZINCRBY", "scores", 5, "ada") == b"35"
    assert str(server.dir) in run_tool("leaderboard", server.dir, "bo", 1, status=1).stderr
    server.kill()
    assert run_tool("leaderboard", server.dir, "bo", 40).stdout.endswith("bo 40\nada 35\n")
    run_tool("cairn-recover", "check", server.dir)
