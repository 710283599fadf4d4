"""Time contenders that cannot share a process. It needs only the standard library.

The parent writes a line that names a file of accounts. The child classifies them all, again and
again for the time that it is given, and answers with its CPU seconds per account.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path

Pass = Callable[[], int]  # Classifies every account once, and gives their number.
Measure = Callable[[Path, float], float]


@contextmanager
def timed_process(*command: str | Path, variables: Mapping[str, str] = {}) -> Iterator[Measure]:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **variables}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:

        def measure(accounts: Path, seconds: float) -> float:
            assert process.stdin and process.stdout
            print(json.dumps([str(accounts), seconds]), file=process.stdin, flush=True)
            return float(process.stdout.readline() or sys.exit(f"{command[1]} failed"))

        yield measure


def answer_parent(prepare: Callable[[Path], Pass]) -> None:
    """`prepare` reads a file and warms up, once and untimed."""
    prepared = cache(prepare)
    for path, seconds in map(json.loads, sys.stdin):
        with redirect_stdout(sys.stderr):
            one_pass = prepared(Path(path))
            begun = time.process_time()
            accounts = one_pass()
            while (spent := time.process_time() - begun) < seconds:
                accounts += one_pass()
        print(spent / accounts, flush=True)
