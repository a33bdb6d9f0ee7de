"""Finds and runs the built programs. CAIRN_BUILD names the build folder."""
import os
import re
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("CAIRN_BUILD", "build-test")
PEERS = Path(os.environ.get("CAIRN_PEERS", Path.home() / ".cache/cairn-peers"))

TOOL_PATIENCE_S = 600  # A sanitized campaign on a busy machine takes minutes.
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|:\d+: runtime error: ")


def program(name: str) -> Path:
    path = BUILD / "bin" / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is not built: run tests/run, or set CAIRN_BUILD")
    return path


def is_sanitized() -> bool:
    return "CAIRN_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()


def peer_program(name: str) -> Path:
    """Where tools/install-peers puts a program such as redis-cli or valkey-server."""
    return PEERS / name.split("-")[0] / "bin" / name


def check_no_sanitizer_report(output: str) -> None:
    if report := SANITIZER_REPORT.search(output):
        raise AssertionError(f"a sanitizer reported:\n{output[max(report.start() - 200, 0):]}")


def run_tool(name: str, *arguments: object, status: int | None = 0,
             **options: Any) -> "subprocess.CompletedProcess[Any]":
    """Runs a program to its end and checks its exit status, unless `status` is None.

    `options` go to subprocess.run; the output is text unless they hold text=False.
    """
    if options.get("text", True):
        options["errors"] = "surrogateescape"
    done = subprocess.run([str(program(name)), *map(str, arguments)], capture_output=True,
                          timeout=TOOL_PATIENCE_S, **options)
    check_no_sanitizer_report(os.fsdecode(done.stderr))
    if status is not None and done.returncode != status:
        raise AssertionError(f"{name} exited {done.returncode}, not {status}:\n"
                             f"{os.fsdecode(done.stdout)}{os.fsdecode(done.stderr)}")
    return done
