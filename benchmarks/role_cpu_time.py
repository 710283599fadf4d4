"""CPU time per account: Fieldmark over gRPC against the plain way, in alternating rounds.

python benchmarks/role_cpu_time.py DATA/role/congress.jsonl.gz
"""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from plain import PlainRole

from fieldmark.readers.files import read_file
from fieldmark.readers.records import ReadOptions
from fieldmark_client import Client

ROUNDS = 3


@contextmanager
def server() -> Iterator[tuple[psutil.Process, str]]:
    command = [sys.executable, "-m", "fieldmark", "serve", "--device", "cpu"]
    command += ["--port", "0", "--metrics-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            matches = (re.search(r"serving on (\S+)", line) for line in process.stderr or ())
            yield psutil.Process(process.pid), next(filter(None, matches))[1]
        finally:
            process.terminate()


def main(path: Path) -> None:
    records = list(read_file(path, ReadOptions(), skip=sys.exit))
    accounts = [record.account for record in records]
    plain = PlainRole(accounts, [record.fields["label"] for record in records])
    plain.classify(accounts[0])
    ratios = []
    with server() as (process, address), Client(address) as client:

        def both_sides() -> float:
            return time.process_time() + sum(process.cpu_times()[:2])

        idle = process.memory_info().rss
        for number in range(1, ROUNDS + 1):
            started = both_sides()
            results = list(client.classify(accounts, ["role"]))
            served = (both_sides() - started) / len(accounts)
            if not all(result.predictions["role"].label for result in results):
                sys.exit("some accounts got no label")
            started = time.process_time()
            for account in accounts:
                plain.classify(account)
            eager = (time.process_time() - started) / len(accounts)
            ratios.append(eager / served)
            print(
                f"round {number}: server and client {served * 1e3:.2f} ms, "
                f"plain {eager * 1e3:.1f} ms, ratio {ratios[-1]:.1f}"
            )
        used = process.memory_info().rss
    print(f"{len(accounts)} accounts; median ratio {statistics.median(ratios):.1f}")
    print(f"idle server: {idle / 1e6:.0f} MB at the start, {used / 1e6:.0f} MB afterwards")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
