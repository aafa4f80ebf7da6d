"""Holds an ephemeral node until a line comes, and then says what became of its session."""

import sys

from kazoo.client import KazooClient
from kazoo.retry import KazooRetry

client = KazooClient(sys.argv[1], timeout=900, connection_retry=KazooRetry(max_tries=-1, max_delay=0.2))
client.start(timeout=120)
states = []
client.add_listener(states.append)
session = client.client_id[0]
_, before = client.create("/mine", b"kept", ephemeral=True, include_data=True)
print("holding", flush=True)

sys.stdin.readline()
data, stat = client.retry(client.get, "/mine")
assert (data, stat) == (b"kept", before), (data, stat, before)
assert client.client_id[0] == session and "LOST" not in states and "SUSPENDED" in states, states
assert client.set("/mine", b"").mzxid > before.mzxid
print("kept", flush=True)
client.stop()
