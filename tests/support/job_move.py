"""The live move of docs/moving-from-redis.md, under a job queue's load."""
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from tests.support.client import Client, ReplyError
from tests.support.replicas import is_level, replication_info
from tests.support.server import Server
from tests.support.waiting import wait_until

# Neither script minds a repeat, as a client cannot tell whether its last request ran.
ADD = """if redis.call('SET', 'job:' .. ARGV[1], 'payload', 'NX', 'EX', 3600) then
             redis.call('LPUSH', 'waiting', ARGV[1]) end"""
FINISH = """if redis.call('LREM', KEYS[1], 1, ARGV[1]) == 1 then
                redis.call('HINCRBY', 'done', ARGV[1], 1) end"""


@dataclass
class JobQueue:
    """Producers and workers that connect to `port` again whenever they are cut off."""
    port: int
    is_producing: bool = True
    accepted: list[str] = field(default_factory=list)
    longest_write_s: float = 0

    def _call(self, link: list[Client], *command: Any) -> Any:
        while True:
            try:
                if not link:
                    link.append(Client(self.port))
                return link[0](*command)
            except (ConnectionError, ReplyError) as error:
                if isinstance(error, ReplyError) and not str(error).startswith("READONLY"):
                    raise
                if link:
                    link.pop().close()

    def produce(self, name: str) -> None:
        link: list[Client] = []
        for job in (f"{name}{number}" for number in itertools.count()):
            if not self.is_producing:
                break
            began = time.monotonic()
            self._call(link, "EVAL", ADD, 0, job)
            self.longest_write_s = max(self.longest_write_s, time.monotonic() - began)
            self.accepted.append(job)
        for client in link:
            client.close()

    def work(self, active: str) -> None:
        link: list[Client] = []
        while self.is_producing or self._call(link, "EXISTS", "waiting", active):
            self._call(link, "BLMOVE", "waiting", active, "RIGHT", "LEFT", 0.05)
            for job in self._call(link, "LRANGE", active, 0, -1):
                self._call(link, "EVAL", FINISH, 1, active, job)
        link[0].close()

    def wait_for_jobs(self, count: int) -> None:
        goal = len(self.accepted) + count
        wait_until(lambda: len(self.accepted) >= goal, "jobs to be added")


def switch(redis: Server, cairn: Server, queue: JobQueue) -> None:
    with Client(redis.port) as old, Client(cairn.port) as new:
        old("CLIENT", "PAUSE", 60_000, "WRITE")
        wait_until(lambda: is_level(cairn, redis), "the offsets to be equal")
        new("REPLICAOF", "NO", "ONE")
        queue.port = cairn.port
        old("CLIENT", "KILL", "TYPE", "normal")


def move_under_load(redis: Server, cairn: Server, jobs: int) -> JobQueue:
    """About `jobs` are added before the sync, after it, and after the switch."""
    queue = JobQueue(redis.port)
    with ThreadPoolExecutor(4) as pool:
        tasks = [pool.submit(queue.produce, name) for name in "ab"]
        tasks += [pool.submit(queue.work, f"active:{name}") for name in "ab"]
        try:
            queue.wait_for_jobs(jobs)
            cairn.client()("REPLICAOF", "127.0.0.1", redis.port)
            wait_until(lambda: str(replication_info(cairn)["master_link_status"]) == "up", "a link")
            queue.wait_for_jobs(jobs)
            switch(redis, cairn, queue)
            queue.wait_for_jobs(jobs)
        finally:
            queue.is_producing = False
        for task in tasks:
            task.result()
    return queue


def count_faults(queue: JobQueue, cairn: Server) -> int:
    """How many accepted jobs were not done exactly once."""
    flat = cairn.client()("HGETALL", "done")
    done = dict(zip(flat[::2], flat[1::2]))
    return sum(done.get(job.encode()) != b"1" for job in queue.accepted)
