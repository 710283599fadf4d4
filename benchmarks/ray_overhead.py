"""What `classify --ray` costs over one process, on a local cluster of two nodes.

python benchmarks/ray_overhead.py [TWEETS]    # under two minutes, and 1 GB of temporary disk
"""

import filecmp
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from ray_nodes import two_nodes
from reading import write_dump

SHARDS, FEW, MANY = 8, 1_000, 200_000


def write_shards(folder: Path, tweets: int) -> None:
    """Lines are dealt out in turn, so an author's posts are in several shards."""
    folder.mkdir()
    write_dump(whole := folder / "whole", tweets)
    with ExitStack() as stack, whole.open("rb") as lines:
        shards = [stack.enter_context((folder / f"{n}.jsonl").open("wb")) for n in range(SHARDS)]
        for number, line in enumerate(lines):
            shards[number % SHARDS].write(line)
    whole.unlink()


def seconds_for(*arguments: str | Path, environment: Mapping[str, str]) -> float:
    command = [sys.executable, "-m", "fieldmark", "classify", *arguments]
    begun = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - begun


def main(many: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, two_nodes() as nodes:
        for tweets in (FEW, many):
            folder = Path(scratch, str(tweets))
            one, ray = (Path(scratch, f"{name}-{tweets}.parquet") for name in ("one", "ray"))
            write_shards(folder, tweets)
            alone = seconds_for(folder, "-o", one, environment=nodes.environment)
            on_ray = seconds_for(
                folder, "-o", ray, "--ray", nodes.address, environment=nodes.environment
            )
            if not filecmp.cmp(one, ray, shallow=False):
                sys.exit("the results differ")
            print(
                f"{tweets:,} tweets: one process {alone:.1f} s, "
                f"Ray {on_ray:.1f} s, ratio {on_ray / alone:.2f}; same file"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else MANY)
