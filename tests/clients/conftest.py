import contextlib
import subprocess

import pytest


@pytest.fixture
def spawn():
    """spawn(*command, **options) starts a process, which is killed when the test ends."""
    with contextlib.ExitStack() as processes:
        def start(*command, **options):
            process = processes.enter_context(subprocess.Popen(list(map(str, command)), **options))
            processes.callback(process.kill)
            return process
        yield start
