"""redis-py, through the parts of it that do more than send one command."""
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from tests.support import wait_until


@pytest.fixture
def db(server):
    with redis.Redis("127.0.0.1", server.port, db=3, client_name="shop",
                     decode_responses=True) as db:
        yield db


def test_replies_that_the_library_parses_have_their_shapes(db):
    db.set("session", "ada", ex=100)
    db.zadd("scores", {"ada": 1.5, "bo": float("inf")})
    db.geoadd("shops", (13.36, 38.11, "west"))
    assert db.zrange("scores", 0, -1, withscores=True) == [("ada", 1.5), ("bo", float("inf"))]
    assert db.geosearch("shops", longitude=13, latitude=38, radius=50, unit="km") == ["west"]
    assert db.info("keyspace")["db3"]["expires"] == 1
    assert (db.client_info()["name"], db.client_info()["db"]) == ("shop", 3)
    assert "shop" in [client["name"] for client in db.client_list()]
    assert db.command()["mset"]["step_count"] == 2
    db.config_set("slowlog-log-slower-than", 0)
    db.get("session")
    assert db.slowlog_get(1)[0]["command"] == b"GET session"


def test_optimistic_transactions_lose_no_update(db):
    def add_one(pipe):
        stock = int(pipe.get("stock") or 0)
        pipe.multi()
        pipe.set("stock", stock + 1)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: db.transaction(add_one, "stock"), range(100)))
    assert db.get("stock") == "100"


def test_iterators_meet_every_key_and_field(db):
    users = {f"user:{i}": str(i) for i in range(700)}
    db.mset(users)
    db.hset("user:all", mapping=users)
    assert set(db.scan_iter("user:*", count=50, _type="string")) == set(users)
    assert dict(db.hscan_iter("user:all")) == users


def test_lock_is_still_held_after_a_kill(db, server):
    lock = db.lock("report", timeout=100)
    assert lock.acquire(blocking=False) and lock.extend(100)
    server.restart()
    assert not db.lock("report").acquire(blocking=False)
    lock.release()
    assert db.lock("report").acquire(blocking=False)


def test_subscriber_hears_messages_and_expiry(db):
    db.config_set("notify-keyspace-events", "Ex")
    with db.pubsub() as listener:
        def hear():
            return wait_until(listener.get_message)["data"]

        listener.psubscribe("news.*", "__keyevent@3__:*")
        assert [hear(), hear()] == [1, 2]
        db.publish("news.local", "rain")
        db.set("offer", 1, px=1)
        assert [hear(), hear()] == ["rain", "offer"]


def test_consumer_group_remembers_what_is_pending_after_a_kill(db, server):
    db.xgroup_create("orders", "packers", mkstream=True)
    first, second, third = (db.xadd("orders", {"item": item}) for item in "abc")
    db.xreadgroup("packers", "ada", {"orders": ">"}, count=2)
    db.xack("orders", "packers", first)
    server.restart()
    assert db.xautoclaim("orders", "packers", "bo", 0)[1] == [(second, {"item": "b"})]
    assert db.xreadgroup("packers", "bo", {"orders": ">"}) == [["orders", [(third, {"item": "c"})]]]
