"""The examples and links of the README and docs/."""
import os
import re
import signal
import subprocess

import pytest

from tests.compat.notation import parse_command
from tests.compat.transcript import ARROW, Case, play
from tests.support import BUILD, ROOT, peer_program

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [pytest.param(block.splitlines(), id=f"{page.name} {block.split()[0]}")
            for page in PAGES
            for block in re.findall(r"```redis\n(.*?)```", page.read_text(), re.S)]


@pytest.mark.parametrize("lines", EXAMPLES)
def test_example_gives_the_replies_shown(server, lines):
    commands = [parse_command(line.partition(ARROW)[0]) for line in lines]
    played = play(Case("example", commands), server)
    assert [line.partition(ARROW)[2] for line in played] == [
        line.partition(ARROW)[2] for line in lines]


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text().split("## Manual")[1]
    assert {ROOT / link for link in re.findall(r"\]\((.*?)\)", table)} == set(PAGES[1:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_source_paths_exist(page):
    text = page.read_text()
    for link in re.findall(r"\]\((?!https?:)([^)]+)", text):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    for path in re.findall(r"`((?:engine|aof|recovery|tools)/[\w/.-]+)`", text):
        assert (ROOT / path).exists(), path


@pytest.mark.redis
def test_the_tour(make_server, tmp_path):
    tour = re.search(r"one-minute tour.*?```sh\n(.*?)```", PAGES[0].read_text(), re.S)[1]
    port = make_server(start=False).port
    path = f"{BUILD / 'bin'}:{peer_program('redis-cli').parent}:{os.environ['PATH']}"
    try:
        output = subprocess.run(["bash", "-euc", tour.replace("6400", str(port))], cwd=tmp_path,
                                env={"PATH": path}, check=True, stdout=subprocess.PIPE, text=True,
                                timeout=60).stdout
    except subprocess.SubprocessError:
        for pidfile in tmp_path.glob("*/pid"):
            os.kill(int(pidfile.read_text()), signal.SIGKILL)
        raise
    assert output.startswith("OK\nAda\n") and output.endswith("Ada\nGrace\nEdsger\nmilk\n")
    assert re.search(r"DEL user:2 .*name=deploy", output) and "  - Ada\n  + oops\n" in output
    assert "Left db0 cart:1" in output
