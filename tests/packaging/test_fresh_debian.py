"""A minimal Debian 12 shows what the package and the scripts have forgotten to ask for."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.packaging.steps import (PROGRAMS, InstalledServer, check_server_survives_a_kill, clone,
                                   run)
from tests.support import wait_until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap and chroot need root")

BUILD_PATIENCE_S = 1800
TRIAL_UNIT = """
[Unit]
SuccessAction=poweroff
FailureAction=poweroff
[Service]
Type=oneshot
TimeoutStartSec=60
ExecStart=/use-service
StandardOutput=file:/trial.log
"""


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debian")
    folder.chmod(0o755)
    run("debootstrap", "--variant=minbase", "bookworm", folder)
    shutil.copy("/etc/hosts", folder / "etc")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def root(pristine, tmp_path):
    run("cp", "--archive", pristine, tmp_path / "root")
    yield tmp_path / "root"
    shutil.rmtree(tmp_path / "root")


def inside(root):
    """A wrapper that becomes the command after it. Its mounts vanish with that process."""
    return ["unshare", "--mount", "--mount-proc", f"--root={root}",
            "env", "--ignore-environment", "HOME=/root", "PATH=/usr/sbin:/usr/bin",
            "sh", "-c", 'mount -t devpts devpts /dev/pts && exec "$@"', "sh"]


def test_deb_installs_serves_and_leaves_the_data_when_purged(root, deb, make_server):
    shutil.copy(deb, root)
    run(*inside(root), "apt-get", "install", "--yes", "--no-install-recommends", "/cairn.deb")
    for program in PROGRAMS:
        assert run(*inside(root), program, "--version").startswith(program)
    assert "libcairn.so.0" in run(*inside(root), "ldconfig", "--print-cache")

    # As the unit would start it.
    run(*inside(root), "install", "--directory", "--owner=cairn", "/var/lib/cairn")
    as_service = ["env", "--chdir=/var/lib/cairn",
                  "setpriv", "--reuid=cairn", "--regid=cairn", "--clear-groups"]
    server = make_server("/etc/cairn/cairn.conf", kind=InstalledServer, path=Path("cairn-server"),
                         wrapper=inside(root) + as_service, dir=None)
    check_server_survives_a_kill(server)
    assert server.client()("CONFIG", "REWRITE") == "OK"
    server.stop()

    run(*inside(root), "dpkg", "--purge", "cairn")
    assert not (root / "etc/cairn").exists()
    assert (root / "var/lib/cairn/cairn-data/HEAD").exists()


def test_service_starts_confined_and_comes_back_after_a_kill(root, deb):
    shutil.copy(deb, root)
    run(*inside(root), "apt-get", "install", "--yes", "--no-install-recommends", "/cairn.deb",
        "systemd", "dbus", "redis-tools")
    shutil.copy(Path(__file__).with_name("use-service"), root)
    (root / "etc/systemd/system/trial.service").write_text(TRIAL_UNIT)
    run("systemd-nspawn", "--directory", root, "--register=no", "--keep-unit", "--private-network",
        "--link-journal=no", "--console=pipe", "--boot", "systemd.unit=trial.service",
        stdin=subprocess.DEVNULL, timeout=120)
    log = (root / "trial.log").read_text()
    assert log.endswith("all done\n"), log


def test_quickstart_serves_and_the_tests_pass(root, make_server):
    clone(root / "cairn")
    server = make_server(kind=InstalledServer, path=Path("/cairn/tools/quickstart"),
                         wrapper=inside(root), dir="/data", start=False)
    server.spawn()
    wait_until(lambda: (root / "data").exists() or server.process.poll() is not None,
               "the build", BUILD_PATIENCE_S)
    assert server.process.poll() is None, server.log
    server.kill()
    server.start()
    check_server_survives_a_kill(server)
    server.stop()
    run(*inside(root), "/cairn/tests/run")
