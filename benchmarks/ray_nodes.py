"""A Ray cluster of two nodes on this machine, with a core each, for tests and benchmarks."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Nodes(NamedTuple):
    address: str
    environment: dict[str, str]  # With the cluster's token, for a process that joins it.
    pid: int  # All of the cluster's processes descend from this one.


@contextmanager
def two_nodes() -> Iterator[Nodes]:
    """In a process of its own, which ends the cluster when its standard input closes."""
    command = [sys.executable, __file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        address, environment = json.loads(process.stdout.readline())
        yield Nodes(address, environment, process.pid)


def main() -> None:
    from ray.cluster_utils import Cluster

    from fieldmark.distributed.cluster import private_ray

    with private_ray():
        cluster = Cluster()
        try:
            for _ in range(2):
                cluster.add_node(num_cpus=1, include_dashboard=False)
            print(json.dumps([cluster.address, dict(os.environ)]), flush=True)
            sys.stdin.read()
        finally:
            cluster.shutdown()  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    main()
