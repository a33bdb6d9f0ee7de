"""What the command lines of the four programs have in common."""
import re

import pytest

from tests.support import run_tool

pytestmark = pytest.mark.parametrize(
    "name", ["cairn-server", "cairn-aof", "cairn-recover", "cairn-crashtest"])


@pytest.mark.parametrize("arguments", [["-h"], ["--help"], ["--help", "more"]], ids=str)
def test_help_has_usage_examples_and_exit_statuses(name, arguments):
    shown = run_tool(name, *arguments).stdout
    assert shown.startswith(f"Usage: {name} ")
    assert "\nExamples:\n" in shown and "\nExit status: " in shown


@pytest.mark.parametrize("option", ["-v", "--version"])
def test_the_version_is_one_line(name, option):
    assert re.fullmatch(rf"{name} \d+\.\d+\.\d+\n", run_tool(name, option).stdout)


def test_an_unknown_option_is_named_and_exits_2(name):
    done = run_tool(name, "--bogus", status=2)
    assert done.stdout == ""
    assert re.fullmatch(rf"{name}: .*--bogus.*\nTry '{name} --help'\.\n", done.stderr)
