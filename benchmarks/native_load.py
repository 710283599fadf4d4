"""Run the load generator in `loadgen/`, and see which of the server's processes do the work."""

import asyncio
import json
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rounds import ROOT
from servers import Running, pinned

WARM_UP_SECONDS = 0.5


@dataclass(frozen=True)
class Outcome:
    rate: float  # Accounts a second.
    errors: int  # Messages.
    first_error: str
    p50: float | None  # Milliseconds.
    p99: float | None
    generator_cores: float
    process_cores: list[float]  # That each of the server's processes kept busy.


def build_generator() -> Path:
    program = ROOT / "build" / "loadgen"
    subprocess.run(["go", "build", "-o", program], cwd=ROOT / "benchmarks" / "loadgen", check=True)
    return program


def write_messages(path: Path, messages: Iterable[bytes]) -> Path:
    path.write_bytes(b"".join(len(each).to_bytes(4, "little") + each for each in messages))
    return path


@dataclass(frozen=True)
class Generator:
    program: Path
    cores: list[int]
    seconds: float

    async def run(self, running: Running, **flags: object) -> Outcome:
        """`flags` are the program's own."""
        flags |= {"warm": WARM_UP_SECONDS, "seconds": self.seconds}
        command = [str(self.program), *(f"-{name}={value}" for name, value in flags.items())]
        with pinned(self.cores):
            process = subprocess.Popen(command, stdout=subprocess.PIPE)
        with process:
            await asyncio.sleep(WARM_UP_SECONDS)
            before = running.cpu_seconds_by_process()
            await asyncio.sleep(self.seconds)
            after = running.cpu_seconds_by_process()
            output = process.communicate()[0]
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        figures = json.loads(output)
        return Outcome(
            generator_cores=figures.pop("cores"),
            process_cores=[(after[pid] - before.get(pid, 0)) / self.seconds for pid in after],
            **figures,
        )
