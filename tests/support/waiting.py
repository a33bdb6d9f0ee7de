"""Waiting for something to happen, without guessing how long it takes."""
import time
from typing import Callable, TypeVar

T = TypeVar("T")

PATIENCE_S = 60.0  # Only a failing test waits this long.


def wait_until(condition: Callable[[], T], what: str = "the condition",
               timeout_s: float = PATIENCE_S) -> T:
    """Polls `condition` until it gives something true, and returns that."""
    start = time.monotonic()
    while not (result := condition()):
        waited_s = time.monotonic() - start
        if waited_s > timeout_s:
            raise TimeoutError(f"waited {timeout_s:g} s for {what}")
        time.sleep(min(0.001 + waited_s / 10, 0.05))
    return result
