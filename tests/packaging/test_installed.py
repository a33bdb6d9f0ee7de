"""The installed files, used from outside the checkout."""
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.packaging.steps import (GIT_URL, JOBS, PROGRAMS, InstalledServer,
                                   check_host_survives_a_kill, check_server_survives_a_kill, run)
from tests.support import ROOT

HOST = Path(__file__).with_name("host")
UNIT = "lib/systemd/system/cairn.service"


@pytest.fixture
def start(prefix, make_server):
    return lambda **settings: make_server(prefix / "share/cairn/cairn.conf", kind=InstalledServer,
                                          path=prefix / "bin/cairn-server", **settings)


def build_hosts(folder, *options):
    shutil.copytree(HOST, folder / "source")
    run("cmake", "-S", folder / "source", "-B", folder / "build", *options)
    run("cmake", "--build", folder / "build", "--parallel", JOBS)
    return folder / "build/shared_host", folder / "build/static_host"


def test_server_survives_a_kill_and_the_tools_read_its_folder(prefix, start):
    server = start()
    check_server_survives_a_kill(server)
    server.stop()
    run(prefix / "bin/cairn-recover", "check", server.dir)
    run(prefix / "bin/cairn-aof", "verify", server.dir)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX2 is x86's")
def test_programs_run_on_a_cpu_without_avx2_or_popcnt(prefix, start):
    old_cpu = ["qemu-x86_64", "-cpu", "core2duo"]
    server = start(wrapper=old_cpu)
    check_server_survives_a_kill(server)
    server.stop()
    run(*old_cpu, prefix / "bin/cairn-recover", "check", server.dir)
    run(*old_cpu, prefix / "bin/cairn-aof", "verify", server.dir)
    run(*old_cpu, prefix / "bin/cairn-crashtest", "--seed", 1, "--trials", 1)


@pytest.mark.parametrize("program", PROGRAMS)
def test_man_page_has_every_word_of_the_help(prefix, program):
    page = subprocess.run(["man", "--warnings", "--manpath", prefix / "share/man", program],
                          capture_output=True, text=True, check=True)
    assert page.stderr == ""
    words = run(prefix / "bin" / program, "--help").removeprefix("Usage:").lower().split()
    assert [word for word in words if word.rstrip(":") not in page.stdout.lower()] == []


@pytest.mark.parametrize("library", ["libcairn.so", "libcairn.a"])
def test_library_defines_the_functions_of_its_header_and_no_others(prefix, library):
    table = "--dynamic" if library.endswith(".so") else "--extern-only"
    defined = run("nm", table, "--defined-only", "--just-symbols", prefix / "lib" / library)
    declared = re.findall(r"^CAIRN_API .*?(\w+)\(", (prefix / "include/cairn.h").read_text(), re.M)
    assert sorted(defined.split()) == sorted(declared)


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_pkg_config_builds_a_host(prefix, tmp_path, static):
    env = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * static, "cairn", env=env)
    if static:
        flags = flags.replace("-lcairn", "-l:libcairn.a")
    else:
        env["LD_LIBRARY_PATH"] = str(prefix / "lib")
    run("cc", HOST / "main.c", *flags.split(), "-o", tmp_path / "host")
    check_host_survives_a_kill(tmp_path / "host", tmp_path / "data", env=env)


def test_find_package_builds_hosts(prefix, tmp_path):
    for host in build_hosts(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"):
        check_host_survives_a_kill(host, tmp_path / host.name)


def test_fetch_content_builds_hosts(tmp_path):
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    shared, static = build_hosts(tmp_path, f"-DGIT_URL={GIT_URL}", f"-DGIT_TAG={commit}")
    check_host_survives_a_kill(shared, tmp_path / "shared")
    shutil.rmtree(tmp_path / "build/_deps")
    check_host_survives_a_kill(static, tmp_path / "static")


def test_unit_is_valid_and_hardened(prefix, tmp_path):
    unit = tmp_path / "cairn.service"
    unit.write_text((prefix / UNIT).read_text().replace("ExecStart=", f"ExecStart={prefix}/bin/"))
    assert run("systemd-analyze", "verify", "--man=no", unit) == ""
    run("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)


def system_calls_of(name):
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^ +([@\w-]+)$", run("systemd-analyze", "syscall-filter", name), re.M)
    return set().union(*map(system_calls_of, members))


def test_server_stays_within_the_units_filters(prefix, start, tmp_path):
    trace = tmp_path / "trace"
    server = start(wrapper=["strace", "-D", "--follow-forks", "-A", "--output", trace])
    check_server_survives_a_kill(server)
    server.stop()
    [allowed] = re.findall(r"^SystemCallFilter=(.*)", (prefix / UNIT).read_text(), re.M)
    used = set(re.findall(r"^\d+ +(\w+)\(", trace.read_text(), re.M))
    assert "fdatasync" in used and used - system_calls_of(allowed) == set()
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", trace.read_text())
