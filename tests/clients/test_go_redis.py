"""go-redis, in the version that Debian has."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

GOPATH = Path("/usr/share/gocode")


@pytest.mark.skipif(not (shutil.which("go") and (GOPATH / "src/gopkg.in/redis.v5").exists()),
                    reason="go-redis is not installed: tests/clients/run go")
def test_go_redis(make_server):
    server = make_server(requirepass="secret")
    subprocess.run(["go", "run", Path(__file__).with_name("go_redis.go"), str(server.port)],
                   env=os.environ | {"GOPATH": str(GOPATH), "GO111MODULE": "off"},
                   check=True, timeout=300)
    assert server.restart().pipeline(
        [["AUTH", "secret"], ["SELECT", 2], ["GET", "stock"]])[-1] == b"4"
