"""`deploy/haproxy.cfg` in a real HAProxy."""

import queue
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import ServerProcess, free_port, program, wait_until

from fieldmark_client import Client, Credentials

CONFIG = Path(__file__).parents[1] / "deploy/haproxy.cfg"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_stream_leaves_a_frozen_replica():
    command, port, feed = [program("haproxy"), "-db", "-f", CONFIG], free_port(), queue.Queue()
    with (
        ServerProcess("--workers", 1, FIELDMARK_TOKEN="token") as one,
        ServerProcess("--workers", 1, FIELDMARK_TOKEN="token") as two,
    ):
        addresses = {"REPLICA_ONE": one.address, "REPLICA_TWO": two.address}
        addresses["BALANCER_ADDRESS"] = f"127.0.0.1:{port}"
        with subprocess.Popen(command, env=addresses) as balancer, ThreadPoolExecutor() as threads:
            try:
                wait_until(lambda: is_listening(port))
                with Client(addresses["BALANCER_ADDRESS"], Credentials(token="token")) as client:
                    results = client.classify(iter(feed.get, None))
                    feed.put({"id": "first"})
                    assert next(results).id == "first"
                    (frozen,) = (s for s in (one, two) if s.metric("fieldmark_open_streams"))
                    frozen.signal_all(signal.SIGSTOP)
                    for account in [*({"id": number} for number in range(100)), None]:
                        feed.put(account)
                    answered = threads.submit(list, results).result(timeout=40)
            finally:
                balancer.terminate()
                for replica in (one, two):
                    replica.signal_all(signal.SIGCONT)
        assert [int(result.id) for result in answered] == list(range(100))
        survivor = two if frozen is one else one
        assert survivor.metric("fieldmark_accounts_total", model="role") == 100
        assert survivor.metric("fieldmark_errors_total", cause="unauthenticated") == 0
