"""How long cairn keeps a bystander waiting while it does something big."""
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Sequence

from tests.bench.experiment import (Experiment, Row, Step, Suite, expire_together, on_servers,
                                    wait_until_empty)
from tests.bench.subject import Load, Subject, fill

LIMIT_MS = 25
MILLION = 1_000_000
ADD = {"hash": "HSET big f@s @v", "set": "SADD big m@s", "list": "RPUSH big @v",
       "zset": "ZADD big @8 m@s"}

Action = Callable[[Subject], object]


def worst_wait_ms(subject: Subject, action: Action) -> float:
    bystander = subject.connect()
    done = threading.Event()

    def probe() -> float:
        worst_s = 0.0
        while not done.wait(0.0005):
            began = time.monotonic()
            bystander("GET", "bystander")
            worst_s = max(worst_s, time.monotonic() - began)
        return 1e3 * worst_s

    with ThreadPoolExecutor(1) as thread:
        worst = thread.submit(probe)
        try:
            action(subject)
            time.sleep(0.5)  # for what goes on after the reply, such as freeing
        finally:
            done.set()
        return worst.result()


def pause(name: str, action: Action, prepare: Action = lambda subject: None) -> Step:
    def measure(subject: Subject) -> float:
        prepare(subject)
        return worst_wait_ms(subject, action)
    return Step(Row(f"pause/{name}", "ms", limit=LIMIT_MS), measure)


def alone(fills: Sequence[Load], step: Step) -> Experiment:
    return on_servers(fills, step, servers=["cairn"])


def edit_during_checkpoint(command: str) -> Action:
    def action(subject: Subject) -> None:
        def checkpoint(_: object) -> None:
            time.sleep(0.1)
            subject.checkpoint()
        subject.run(Load(command, clients=1, value_size=16, seconds=1), checkpoint)
    return action


def expire_fields(subject: Subject) -> None:
    """Gives every field of the big hash one deadline, and returns at that moment."""
    deadline_s = time.time() + 4 * subject.history[-1].seconds + 0.3
    subject.run(fill(MILLION, f"HPEXPIREAT big {round(deadline_s * 1000)} FIELDS 1 f@s"))
    time.sleep(max(deadline_s - time.time(), 0))


PAUSES = Suite(
    "Pauses",
    "The longest that a second client waits for a `GET`. In the `checkpoint` rows a collection of "
    "a million elements is being edited, and the client that edits it waits for a copy.",
    [
        alone([], pause("grow-to-20M-keys", lambda subject: subject.run(
            fill(20 * MILLION, "SET key:@s @v", value_size=8)))),
        alone([], pause("expire-1M-keys", wait_until_empty,
                        lambda subject: expire_together(subject, MILLION))),
        alone([fill(MILLION, ADD["hash"], value_size=16)],
              pause("expire-1M-fields", wait_until_empty, expire_fields)),
        alone([fill(5 * MILLION, "SET key:@s @v")],
              pause("flushall-5M-keys", lambda subject: subject.client("FLUSHALL"))),
        *(alone([fill(5 * MILLION, command, value_size=16)],
                pause(f"del-5M-{kind}", lambda subject: subject.client("DEL", "big")))
          for kind, command in ADD.items()),
        *(alone([fill(MILLION, command, value_size=16)],
                pause(f"checkpoint-{kind}", edit_during_checkpoint(command)))
          for kind, command in ADD.items()),
    ])
