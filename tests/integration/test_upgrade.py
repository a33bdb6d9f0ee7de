"""Folders that earlier releases wrote open whole, and go on in today's format."""
import json
import shutil

import pytest

from tests.support import ROOT, run_tool, wait_until
from tests.support.contents import read_contents
from tests.support.folders import segments

RELEASE = ROOT / "tests/integration/releases/0.1.0"
CONTENTS = json.loads((RELEASE / "contents.json").read_text())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASE / "data", tmp_path / "old")


def versions(folder):
    return [segment.read_bytes()[8] for segment in segments(folder)]


def test_it_opens_whole_and_goes_on(make_server, folder):
    assert versions(folder) == [1, 1]
    server = make_server(dir=folder, history_keep="36500d")  # The folder ages.
    client = server.client()
    assert read_contents(client) == CONTENTS
    client("CLIENT", "SETNAME", "new"), client("SET", "n", 2)
    expected = read_contents(client)
    assert versions(folder) == [1, 1, 2]
    assert read_contents(server.restart()) == expected

    selected = run_tool("cairn-aof", "dump", folder, "--client", "new")
    assert [line.split()[3:6] for line in selected.stdout.splitlines()] == [["SET", "n", "2"]]
    assert "does not say who" in selected.stderr
    rows = run_tool("cairn-aof", "dump", folder, "--json").stdout.splitlines()
    assert [row for row in rows if json.loads(row)["who"]] == rows[-1:]


def test_its_data_stays_when_its_history_has_aged(make_server, folder):
    old = segments(folder)
    server = make_server(dir=folder, history_keep="1s")
    wait_until(lambda: not any(segment.exists() for segment in old), "the old log to go")
    assert read_contents(server.restart()) == CONTENTS


def test_its_log_alone_gives_the_same(make_server, folder):
    for checkpoint in folder.glob("checkpoint-*"):
        checkpoint.unlink()
    assert read_contents(make_server(dir=folder).client()) == CONTENTS


def test_the_tools_take_it(make_server, folder, tmp_path):
    assert "OK" in run_tool("cairn-aof", "verify", folder).stdout
    assert "Deleted 1 key" in run_tool("cairn-aof", "report", folder, "-o", "-").stdout
    run_tool("cairn-recover", "backup", folder, "--to", tmp_path / "copy")
    assert read_contents(make_server(dir=tmp_path / "copy").client()) == CONTENTS
