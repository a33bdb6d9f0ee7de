"""How long cairn keeps a bystander waiting while it does something big."""
import shlex
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Sequence

from tests.bench.experiment import (Experiment, Row, Step, Suite, expire_together, on_servers,
                                    wait_until_empty)
from tests.bench.subject import Load, Subject, fill
from tests.support import ReplyError

LIMIT_MS = 25
MILLION = 1_000_000
ADD = {"hash": "HSET big f@s @v", "set": "SADD big m@s", "list": "RPUSH big @v",
       "zset": "ZADD big @8 m@s"}
EDIT = ADD | {"stream": "XADD big * f @v", "string": "APPEND big @v"}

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


def cut_checkpoint(subject: Subject) -> None:
    """Returns once a checkpoint has begun."""
    subject.client.pipeline([("BGREWRITEAOF",), ("WAIT", 1, 2)])


def await_checkpoint(subject: Subject) -> None:
    while subject.client.info("persistence")["aof_rewrite_in_progress"]:
        time.sleep(0.02)


def in_checkpoint(action: Action) -> Action:
    def run(subject: Subject) -> None:
        cut_checkpoint(subject)
        action(subject)
        if not subject.client.info("persistence")["aof_rewrite_in_progress"]:
            raise RuntimeError("the checkpoint ended before the commands did")
        await_checkpoint(subject)
    return run


def send(*commands: str) -> Action:
    def action(subject: Subject) -> None:
        for reply in subject.client.pipeline(shlex.split(command) for command in commands):
            if isinstance(reply, ReplyError):
                raise reply
    return action


def expire_one_field(subject: Subject) -> None:
    send("HSETEX big PX 1 FIELDS 1 brief v", "WAIT 1 2", "HLEN big")(subject)


def queued_before_the_cut(subject: Subject) -> None:
    other = subject.connect()
    other.pipeline([("MULTI",), ("HSET", "big", "queued", "v")])
    in_checkpoint(lambda _: other("EXEC"))(subject)


def woken_client(subject: Subject) -> None:
    other = subject.connect()
    other.send("BLMOVE", "empty", "big", "LEFT", "RIGHT", 0)
    in_checkpoint(lambda _: (subject.client("RPUSH", "empty", "v"), other.read()))(subject)


def evict_big(subject: Subject) -> None:
    send("CONFIG SET maxmemory-policy allkeys-lru maxmemory 16mb", "SET small v")(subject)
    while subject.client("EXISTS", "big"):
        time.sleep(0.001)


def copy_in_checkpoint(subject: Subject) -> None:
    cut_checkpoint(subject)
    send("COPY big twin", "DEL twin")(subject)
    await_checkpoint(subject)


def subscribe_together(subject: Subject) -> None:
    channels = [f"channel:{i}" for i in range(1000)]
    clients = [subject.connect() for _ in range(1000)]
    for client in clients:
        client.send("SUBSCRIBE", *channels)
        client.read()


SCRIPT = """EVAL "return redis.call('hset', 'big', 'scripted', 'v')" 0"""
HUGE_HASH_STEPS = [
    pause("checkpoint-10M-rename", in_checkpoint(send("RENAME big aside", "RENAME aside big"))),
    pause("checkpoint-10M-move", in_checkpoint(send("MOVE big 1", "SWAPDB 0 1", "HSET big a b"))),
    pause("checkpoint-10M-expiry", in_checkpoint(expire_one_field)),
    pause("checkpoint-10M-multi", in_checkpoint(send(
        "SELECT 1", "MULTI", "SELECT 0", "HSET big a c", "EXEC"))),
    pause("checkpoint-10M-queued", queued_before_the_cut),
    pause("checkpoint-10M-script", in_checkpoint(send(SCRIPT))),
    pause("checkpoint-10M-copy", copy_in_checkpoint),
    pause("checkpoint-10M-evict", in_checkpoint(evict_big)),
]

PAUSES = Suite(
    "Pauses",
    "The longest that a second client waits for a `GET`. In the `checkpoint` rows a value of a "
    "million elements is being edited, or with `10M` a hash of ten million fields is reached in "
    "some other way.",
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
          for kind, command in EDIT.items()),
        on_servers([fill(10 * MILLION, ADD["hash"], value_size=16)], *HUGE_HASH_STEPS,
                   servers=["cairn"]),
        alone([fill(10 * MILLION, ADD["list"], value_size=16)],
              pause("checkpoint-woken-client", woken_client)),
        alone([fill(MILLION, ADD["hash"], value_size=16)],
              pause("hlen-1M-due-fields", send("HLEN big"), expire_fields)),
        alone([], pause("randomkey-5M-due-keys", send("RANDOMKEY"),
                        lambda subject: expire_together(subject, 5 * MILLION))),
        alone([], pause("subscribe-1000x1000", subscribe_together)),
    ])
