"""cairn-crashtest power as a user runs it."""
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.integration.test_crashtest_mutations import STORE_MUTATIONS, build_mutant
from tests.support import ROOT, program, run_tool, wait_until

KEEPER, TOY = ROOT / "tests/power/keeper.py", ROOT / "tests/power/toy_server.py"
EXAMPLE = ROOT / "examples/power_cut"


def succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


@pytest.fixture(scope="session")
def namespaces():
    """The command that runs another with the right to mount."""
    for command in ["unshare", "--mount"], ["unshare", "--mount", "--map-root-user"]:
        if succeeds(*command, "true"):
            return command
    pytest.skip("this user cannot make a mount namespace")


@pytest.fixture
def power(namespaces, tmp_path, monkeypatch):
    """Runs a campaign, and gives its JSON."""
    if not succeeds("sh", "-c", ": <>/dev/fuse" if os.path.exists("/dev/fuse") else "false"):
        pytest.skip("FUSE is missing: /dev/fuse does not open")
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def run(rounds, *arguments, status=0):
        done = run_tool("cairn-crashtest", "power", "--json", "--seed", 1, "--rounds", rounds,
                        *arguments, status=status)
        result = json.loads(done.stdout)
        assert result["ok"] == (status == 0)
        assert result["error"] or result["cuts"] == rounds
        return result
    return run


def verdicts(result):
    return {violation["verdict"] for violation in result["violations"]}


def script(tmp_path, body):
    path = tmp_path / "script"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o700)
    return path


def test_cairn_loses_nothing_and_nothing_is_left(power, tmp_path):
    result = power(12, "--", program("cairn-server"))
    assert result["acknowledged_writes"] > 0 and result["left_out"] == ""
    assert result["cuts_by_aim"]["sync"] > 0
    assert not list(tmp_path.iterdir())


def test_cairn_loses_nothing_on_a_bad_disk(power):
    result = power(10, "--failed-syncs", "--full-disk", "--slow-syncs", "5ms", "--clients", 2,
                   "--", program("cairn-server"))
    assert result["failed_syncs"] > 0 and result["full_spells"] > 0


def test_cairn_fails_with_a_sync_taken_out(power, tmp_path):
    [mutation] = [m for m in STORE_MUTATIONS if m.name == "live segment unsynced"]
    mutant = build_mutant(mutation, program("cairn-server"), tmp_path)
    assert verdicts(power(8, "--", mutant, status=1)) & {"lost_writes", "failed_starts"}
    mutant.unlink()


def test_loss_is_judged_by_its_age_and_the_evidence_is_kept(power, tmp_path):
    forgetful = ["--clients", 1, "--", program("cairn-server"), "--appendonly", "no"]
    assert power(2, "--allow-loss", "any", *forgetful)["lost_writes"] > 0
    (tmp_path / "kept").mkdir()
    result = power(3, "--allow-loss", "20 ms", "--keep", tmp_path / "kept", *forgetful, status=1)
    [violation] = result["violations"]
    assert violation["verdict"] == "lost_writes" and result["oldest_loss_ms"] >= 20
    [kept] = (tmp_path / "kept").iterdir()
    assert str(kept) == violation["kept"] and (kept / "folder").is_dir()
    assert re.search(r" create LOCK\n.* -- the power is cut\n", (kept / "trace").read_text(), re.S)


@pytest.mark.parametrize("fault, expected", [
    ("none", set()), ("half", {"half_transactions"}), ("wrong", {"wrong_values"}),
    ("start", {"failed_starts"})])
def test_verdicts_are_told_apart(power, fault, expected):
    result = power(3, "--", TOY, "{port}", "{dir}", fault, status=int(bool(expected)))
    assert verdicts(result) == expected
    assert result["left_out"] == "INCRBY RPUSH HSET SADD ZADD"


@pytest.mark.parametrize("method", ["fdatasync", "O_SYNC", "O_DSYNC", "mmap and msync", "rename",
                                    "link"])
def test_what_is_synced_survives(power, method):
    power(3, "--check", KEEPER, "--", KEEPER, "{dir}", method)


@pytest.mark.parametrize("method", ["sync_file_range", "mmap", "rename, syncing the wrong folder"])
def test_what_is_not_synced_is_lost(power, method):
    result = power(8, "--check", KEEPER, "--", KEEPER, "{dir}", method, status=1)
    assert verdicts(result) == {"lost_writes"}
    assert (Path(result["violations"][0]["kept"]) / "acknowledged").read_text()


def test_calls_on_files_work_as_on_a_real_disk(power, tmp_path):
    calls = ROOT / "tests/power/file_calls.py"
    result = power(1, "--allow-loss", "30s", "--check", script(tmp_path, ""), "--", calls, "{dir}")
    assert result["acknowledged_writes"] > 0 and not result["violations"]


def test_the_example_passes(power):
    power(3, "--check", EXAMPLE / "check_bank.py", "--", EXAMPLE / "bank.py", "{dir}")


@pytest.mark.parametrize("body, verdict, message", [
    ("echo no good; exit 3", "wrong_values", "the check failed. Its last output:\nno good"),
    (r"printf 'Half: a\r\n'", "half_transactions", "a"),
    ("echo unreadable b; exit 1", "failed_starts", "b"),
    ("echo lost 2", "wrong_values", "the check says 'lost 2', which is not the number of a line")])
def test_script_names_the_verdict(power, tmp_path, body, verdict, message):
    result = power(1, "--check", script(tmp_path, body), "--", "echo", "{dir}", status=1)
    assert [(v["verdict"], v["first"]) for v in result["violations"]] == [(verdict, message)]


@pytest.mark.parametrize("job, message", [
    ("true", "nothing was acknowledged"),
    ("echo kept elsewhere", "kept nothing in {dir}"),
    ("echo oh >&2; false", "did not start on an empty folder: it ended with status 1"),
    ("echo kept; false", "failed on a healthy disk")])
def test_run_that_shows_nothing_fails(power, tmp_path, job, message):
    result = power(1, "--allow-loss", "30s", "--check", script(tmp_path, ""), "--",
                   "sh", "-c", job, "{dir}", status=1)
    assert message in result["error"]


def mounts_under(folder):
    """The processes that have one, in any namespace."""
    def has_one(path):
        try:
            return str(folder) in path.read_text()
        except OSError:
            return False
    return [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/mountinfo")
            if has_one(path)]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("user", [[], ["unshare", "--map-user=1000", "--map-group=1000"]],
                         ids=["this user", "not root"])
def test_no_mount_outlives_the_tester(power, tmp_path, how, user):
    if not succeeds(*user, "true"):
        pytest.skip("there are no user namespaces")
    job = f"setsid sleep 60 >$0/held & echo begun; touch {tmp_path}/begun; sleep 60"
    arguments = ["--allow-loss=60s", "--check", script(tmp_path, ""), "--", "sh", "-c", job]
    with subprocess.Popen([*user, program("cairn-crashtest"), "power", *arguments, "{dir}"]) as run:
        wait_until((tmp_path / "begun").exists, "the program to begin")
        holders = mounts_under(tmp_path)
        run.send_signal(how)
    assert holders and os.getpid() not in holders
    wait_until(lambda: not mounts_under(tmp_path), "the mount to go")


def test_missing_fuse_is_named(namespaces):
    run = subprocess.run([*namespaces, "sh", "-c", 'mount -t tmpfs none /dev && "$0" power true',
                          program("cairn-crashtest")], capture_output=True, text=True)
    assert run.returncode == 1
    assert "FUSE is needed, and /dev/fuse does not open" in run.stderr and "modprobe" in run.stderr


@pytest.mark.parametrize("name", ["cairn-server", "cairn-aof", "cairn-recover"])
def test_other_programs_need_no_libfuse(name):
    assert b"libfuse" not in program(name).read_bytes()


def test_folder_of_ones_own_is_refused(power, tmp_path):
    run = run_tool("cairn-crashtest", "power", "--", "server", "--dir", tmp_path, status=2)
    assert "{dir}" in run.stderr


def test_kill_says_that_it_shows_nothing_about_power_loss():
    run = run_tool("cairn-crashtest", "kill", "--rounds", 1, "--", program("cairn-server"))
    assert "shows nothing about power loss" in run.stdout


@pytest.mark.parametrize("arguments", [
    [], ["--allow-loss", "1", "x"], ["--allow-loss", "2h", "x"], ["--slow-syncs", "any", "x"],
    ["--check", "absent", "x"], ["--keep", "/dev/null", "x"],
    ["--check", "/bin/true", "--clients", "2", "x"]])
def test_wrong_usage_exits_with_2(arguments):
    assert run_tool("cairn-crashtest", "power", *arguments, status=2).stderr
