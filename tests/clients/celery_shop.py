"""A Celery application. Run as a program, with a server's port, it is the worker."""
import sys

from celery import Celery


def make_app(port):
    url = f"redis://127.0.0.1:{port}"
    app = Celery("shop", broker=f"{url}/0", backend=f"{url}/1")

    @app.task(name="price", shared=False)
    def price(count):
        if count < 0:
            raise ValueError("a negative count")
        return 3 * count

    @app.task(name="bill", shared=False)
    def bill(prices):
        return sum(prices)

    @app.task(name="charge", shared=False, bind=True)
    def charge(task, amount):
        if task.request.retries == 0:
            raise task.retry(countdown=0)
        return f"{amount} on the second try"

    return app


if __name__ == "__main__":
    make_app(sys.argv[1]).worker_main(
        ["--quiet", "worker", "--pool=solo", "--without-mingle", "--hostname=clerk@shop"])
