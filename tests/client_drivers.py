"""Build and run a small program around each language's client, so that one test covers them all.

A driver takes its settings from the environment: ADDRESS, RETRY_MS, REQUEST (a `ClassifyRequest`
with no accounts) and, if set, CA, CERT, KEY, TOKEN and INSECURE. It reads an `Account` from each
line of its input, and writes each `Result` on a line. Messages are protobuf, in base64. If the
call fails, its last line is "error" and the gRPC code.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import NamedTuple

from grpc import StatusCode
from support import program

from fieldmark_client import Result
from fieldmark_client.messages import STATUS_CODES
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest

ROOT = Path(__file__).parents[1]
LANGUAGES = ["python", "go", "java", "node"]
TIMEOUT = 60  # Seconds after which a driver is taken to hang.


def run_program(folder, name, *arguments, **environment):
    outcome = subprocess.run(
        [program(name), *map(str, arguments)],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert outcome.returncode == 0, outcome.stdout[-3000:] + outcome.stderr[-3000:]
    return outcome.stdout


@cache
def workspace():
    """A copy of the clients, so that two test runs never build in one folder."""
    temporary = tempfile.TemporaryDirectory()
    outputs = shutil.ignore_patterns("node_modules", "target", "python")
    for folder in ("clients", "proto"):
        shutil.copytree(ROOT / folder, Path(temporary.name, folder), ignore=outputs)
    shutil.copy(ROOT / "buf.gen.yaml", temporary.name)
    return temporary


class Build(NamedTuple):
    folder: Path
    command: list


@cache
def built(language):
    if language == "python":
        return Build(ROOT, [sys.executable, ROOT / "tests/python_driver.py"])
    folder = Path(workspace().name, "clients", language)
    if language == "go":
        run_program(ROOT / "clients/go", "go", "build", "-o", folder, "./internal/driver")
        return Build(folder, [folder / "driver"])
    if language == "node":
        run_program(folder, "npm", "ci")
        return Build(folder, [program("node"), "test/driver.js"])
    echo = ["-Dexec.executable=echo", "-Dexec.args=%classpath", "-Dexec.classpathScope=test"]
    goals = ["test-compile", "exec:exec", *echo, "-Dexec.outputFile=classpath"]
    with (ROOT / "clients/java/pom.xml").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Two runs of Maven cannot safely fill one repository.
        run_program(folder, "mvn", "--quiet", "--batch-mode", *goals)
    options = ["-XX:TieredStopAtLevel=1", "-cp", (folder / "classpath").read_text().strip()]
    return Build(folder, [program("java"), *options, "fieldmark.client.Driver"])


def encoded(message):
    return b64encode(message.SerializeToString())


class Driver:
    """One call of one client, in a process of its own."""

    def __init__(self, language, address, request=None, retry_ms=60_000, **credentials):
        request = encoded(request or ClassifyRequest()).decode()
        settings = {"address": address, "request": request, "retry_ms": retry_ms, **credentials}
        folder, command = built(language)
        self._process = subprocess.Popen(
            command,
            cwd=folder,
            env={name.upper(): str(value) for name, value in settings.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._writer = ThreadPoolExecutor(1)  # A client that has read enough blocks its input.
        self._lines = SimpleQueue()
        Thread(target=self._read, daemon=True).start()

    def send(self, accounts):
        self._writer.submit(self._write, accounts)

    def results(self, count):
        lines = (self._lines.get(timeout=TIMEOUT) for _ in range(count))
        return [self._result(line) for line in lines]

    def end(self):
        """Wait for the driver to exit. Gives its remaining results, and its call's status."""
        lines = list(iter(lambda: self._lines.get(timeout=TIMEOUT), None))
        assert self._process.wait(TIMEOUT) == 0
        failed = lines and lines[-1].startswith(b"error ")
        code = STATUS_CODES[int(lines.pop().split()[1])] if failed else StatusCode.OK
        return list(map(self._result, lines)), code

    def finish(self, accounts=()):
        """Send the last accounts, and `end`."""
        self.send(accounts)
        self._writer.submit(self._process.stdin.close)
        return self.end()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._writer.shutdown()
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def _write(self, accounts):
        for account in accounts:
            self._process.stdin.write(encoded(account) + b"\n")
        self._process.stdin.flush()

    def _read(self):
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(None)

    @staticmethod
    def _result(line):
        assert line and not line.startswith(b"error "), f"the call ended early: {line}"
        return Result.FromString(b64decode(line))
