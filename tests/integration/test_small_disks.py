"""A small disk with little data makes writes wait, and never refuses them."""
import os

import pytest

from tests.integration.storage import with_fault
from tests.support.folders import small_disk


@pytest.mark.parametrize("sizes", [[1000000] * 40, [100000] * 210 + [7000000] * 3],
                         ids=["big", "suddenly bigger"])
def test_writes_that_outrun_a_slow_checkpoint_are_not_refused(make_server, tmp_path, sizes):
    with small_disk(tmp_path / "disk", 30) as disk:
        server = make_server(dir=disk / "data", **with_fault("pwrite64", "delay_enter=100ms"))
        client = server.client()
        noise = os.urandom(max(sizes))
        for i, size in enumerate(sizes):
            assert client("SET", f"key:{i % (3 if size < 2000000 else 1)}", noise[:size]) == "OK"
        assert "Checkpoint failed" not in server.log
        server.wrapper = ()
        assert server.restart()("GET", "key:0") == noise
