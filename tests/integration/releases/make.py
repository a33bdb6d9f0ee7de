"""Has a release of cairn write a data folder here:

    python3 -m tests.integration.releases.make 0.1.0 /path/to/its/cairn-server

`data` has a checkpoint and a log of every type, and is left as a kill leaves it. contents.json is
what that server said it held. A release's folder is never written again.
"""
import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.integration.redis_files.make import (FAR_MS, fill_collections, fill_streams,
                                                fill_what_is_newer)
from tests.support import Server
from tests.support.contents import read_contents

HERE = Path(__file__).parent


class Release(Server):
    def executable(self) -> Path:
        return Path(sys.argv[2])


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Release(Path(scratch)).start() as server:
        client = server.client()
        fill_collections(client)
        fill_streams(client)
        fill_what_is_newer(client)
        client("SAVE")
        client.pipeline([
            ["MULTI"], ["INCR", "n"], ["SELECT", 3], ["SET", "later", 1, "PXAT", FAR_MS],
            ["SELECT", 0], ["EXEC"], ["APPEND", "string:0", "squeeze me " * 100],
            ["LPOP", "list:big"], ["SPOP", "set:big"], ["ZINCRBY", "zset:big", 1.5, 7],
            ["HDEL", "hash:big", 3], ["XADD", "stream", "*", "f", "v"], ["DEL", "string:1"]])
        contents = read_contents(client)
        server.kill()
        target = HERE / sys.argv[1]
        shutil.copytree(server.dir, target / "data", ignore=shutil.ignore_patterns("LOCK"))
        (target / "contents.json").write_text(json.dumps(contents, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
