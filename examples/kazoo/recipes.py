"""kazoo's Lock and Election, used as its documentation says: work stops when the connection is SUSPENDED or LOST.

    zabotage run app --app 'python3 recipes.py lock' --acts 'ran job'
"""

import os
import sys
import threading
import time

from kazoo.client import KazooClient, KazooState
from kazoo.exceptions import KazooException
from kazoo.retry import KazooRetry

JOB_SECONDS = 0.5

forever = KazooRetry(max_tries=-1, max_delay=1)
zk = KazooClient(os.environ["ZABOTAGE_CONNECT"], connection_retry=forever, command_retry=forever)
in_doubt = threading.Event()


def state_changed(state: str) -> None:
    print("connection is", state)
    if state != KazooState.CONNECTED:
        in_doubt.set()


def work(jobs: int) -> None:
    """Gives the lock up at once if the connection has wavered since it was asked for."""
    for _ in range(jobs):
        if in_doubt.is_set():
            return
        print("ran job")
        time.sleep(JOB_SECONDS)


def main(recipe: str) -> None:
    zk.add_listener(state_changed)
    zk.start(timeout=60)
    while True:
        in_doubt.clear()
        try:
            if recipe == "lock":
                with zk.Lock("/recipes/lock"):
                    work(jobs=4)
            else:
                zk.Election("/recipes/election").run(work, jobs=sys.maxsize)
        except KazooException as error:
            print("trying again after", repr(error))
            time.sleep(JOB_SECONDS)


if __name__ == "__main__":
    if sys.argv[1:] not in (["lock"], ["election"]):
        sys.exit("usage: recipes.py lock|election")
    main(sys.argv[1])
