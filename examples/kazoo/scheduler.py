"""A scheduler on kazoo: one replica runs the job, and all of them follow how far it has got.

    zabotage run app --app 'python3 scheduler.py --bug two-actors' --acts 'ran job'

Without --bug it is correct. Each bug is one that is easily written.
"""

import argparse
import os
import threading
import time
from typing import Optional

from kazoo.client import KazooClient, KazooState
from kazoo.exceptions import KazooException, NoNodeError
from kazoo.protocol.states import WatchedEvent, ZnodeStat
from kazoo.retry import KazooRetry

ELECTION = "/scheduler/election"
PROGRESS = "/scheduler/progress"
JOB_SECONDS = 0.5


class Scheduler:
    def __init__(self, bug: Optional[str], timeout: float) -> None:
        self.bug = bug
        self.name = "replica-" + os.environ.get("ZABOTAGE_REPLICA", "1")
        self.last_job = 0
        self.in_doubt = threading.Event()
        self.zk = KazooClient(
            os.environ["ZABOTAGE_CONNECT"],
            timeout=timeout,
            connection_retry=KazooRetry(max_tries=-1, max_delay=1),
            command_retry=KazooRetry(max_tries=-1, max_delay=1),
        )
        self.zk.add_listener(self.state_changed)

    def state_changed(self, state: str) -> None:
        print("connection is", state)
        # The bug waits for LOST, which kazoo learns only once it reaches a server again.
        if state == KazooState.LOST or state == KazooState.SUSPENDED and self.bug != "two-actors":
            self.in_doubt.set()

    def run(self) -> None:
        self.zk.start(timeout=60)
        self.zk.retry(self.zk.ensure_path, ELECTION)
        self.zk.retry(self.zk.ensure_path, PROGRESS)
        if self.bug == "lost-watch":
            self.follow_by_hand()
        else:
            self.zk.DataWatch(PROGRESS, self.progressed)
        while True:
            try:
                if self.bug == "orphaned-node":
                    self.elect_by_hand()
                else:
                    election = self.zk.Election(ELECTION, self.name)
                    election.run(lambda: self.lead(f"{ELECTION}/{election.lock.node}"))
            except KazooException as error:
                print("the election broke off:", repr(error))
                time.sleep(JOB_SECONDS)

    def progressed(self, data: Optional[bytes], _: Optional[ZnodeStat]) -> None:
        self.last_job = max(self.last_job, int(data or b"0"))

    def follow_by_hand(self, event: Optional[WatchedEvent] = None) -> None:
        """The bug: a watch goes with its connection, and only an event about the node sets this one again."""
        if event is None or event.path == PROGRESS:
            self.progressed(*self.zk.retry(self.zk.get, PROGRESS, self.follow_by_hand))

    def elect_by_hand(self) -> None:
        """The bug: the first try may have made a node, which then stands ahead of the second."""
        node = self.zk.retry(self.zk.create, ELECTION + "/n-", ephemeral=True, sequence=True)
        try:
            while self.zk.retry(self.zk.exists, node):
                if [os.path.basename(node)] == sorted(self.zk.retry(self.zk.get_children, ELECTION))[:1]:
                    return self.lead(node)
                time.sleep(JOB_SECONDS)
        finally:
            try:
                self.zk.retry(self.zk.delete, node)
            except NoNodeError:
                pass

    def lead(self, node: str) -> None:
        """Runs jobs until the connection is in doubt. The node is checked, since that may have happened already."""
        self.in_doubt.clear()
        if not self.zk.retry(self.zk.exists, node):
            return
        print("leading as", node)
        while not self.in_doubt.is_set():
            self.last_job += 1
            print("ran job", self.last_job)
            write = self.zk.set_async(PROGRESS, str(self.last_job).encode())
            # A request that is never answered must not keep the job from running, nor kazoo from pinging.
            while not self.in_doubt.wait(JOB_SECONDS) and not write.ready():
                print("ran job", self.last_job, "again")
        print("no longer leading")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A scheduler on kazoo.")
    parser.add_argument("--bug", choices=["two-actors", "orphaned-node", "lost-watch"])
    parser.add_argument("--timeout", type=float, default=6, help="the session timeout, in seconds")
    arguments = parser.parse_args()
    Scheduler(arguments.bug, arguments.timeout).run()
