"""Celery, with cairn as its broker and its store of results."""
import os
import sys

import pytest
from celery import chord

from tests.clients import celery_shop
from tests.support.waiting import PATIENCE_S


@pytest.fixture
def app(server, monkeypatch):
    # Celery prefers these to the addresses that it is given.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        monkeypatch.delenv(name)
    with celery_shop.make_app(server.port) as app:
        yield app


@pytest.fixture
def start_worker(app, server, spawn):
    return lambda: spawn(sys.executable, celery_shop.__file__, server.port)


def test_workflow_with_a_retry_a_failure_and_remote_control(app, start_worker):
    start_worker()
    price, bill, charge = (app.tasks[name] for name in ("price", "bill", "charge"))
    order = chord([price.s(count) for count in (1, 2, 4)], bill.s()) | charge.s()
    assert order.delay().get(PATIENCE_S) == "21 on the second try"
    with pytest.raises(ValueError, match="a negative count"):
        price.delay(-1).get(PATIENCE_S)
    assert app.control.ping(["clerk@shop"], PATIENCE_S) == [{"clerk@shop": {"ok": "pong"}}]


def test_tasks_queued_before_a_kill_run_after_it(app, server, start_worker):
    results = [app.tasks["price"].delay(count) for count in range(30)]
    server.restart()
    start_worker()
    assert [result.get(PATIENCE_S) for result in results] == list(range(0, 90, 3))
