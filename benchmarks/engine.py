"""The engine in process, on real accounts, against 0.2.0's in alternating rounds of CPU time."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from real_accounts import full_accounts, profiles, timelines, write_request
from rounds import ROOT, in_turn, option_parser, save_rounds
from tables import print_table, ratios, with_spread
from timed_process import timed_process

RELEASE, RELEASE_COMMIT = "0.2.0", "cba44b0"
LONE_PROFILES = 500
SCRIPT = Path(__file__).with_name("time_engine.py")


def unpack_release() -> Path:
    """It is kept, so that its kernels are compiled once."""
    folder = ROOT / "build" / RELEASE
    if not (folder / "server").exists():
        command = ["git", "archive", RELEASE_COMMIT, "clients/python", "server"]
        archive = subprocess.check_output(command, cwd=ROOT)
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "--extract"], input=archive, cwd=folder, check=True)
    return folder


def import_path(checkout: Path) -> dict[str, str]:
    folders = (checkout / "server", checkout / "clients" / "python")
    return {"PYTHONPATH": os.pathsep.join(map(str, folders))}


def main(data: Path, rounds: int, seconds: float) -> None:
    loads = {"profile": profiles(data), "timeline": timelines(data), "full": full_accounts(data)}
    loads["lone profile"] = loads["profile"][:LONE_PROFILES]
    spent: dict[str, dict[str, list[float]]] = {kind: {RELEASE: [], "now": []} for kind in loads}
    with (
        tempfile.TemporaryDirectory() as folder,
        timed_process(sys.executable, SCRIPT, variables=import_path(unpack_release())) as released,
        timed_process(sys.executable, SCRIPT, variables=import_path(ROOT)) as current,
    ):
        files = {kind: write_request(Path(folder, kind), own) for kind, own in loads.items()}
        for number in range(rounds):
            for kind, path in files.items():
                for name, measure in in_turn([(RELEASE, released), ("now", current)], number):
                    spent[kind][name].append(1e6 * measure(path, seconds))
    save_rounds("engine", {"microseconds per account": spent})
    print_table(
        f"CPU time per real account in process, for both models, over {rounds} rounds",
        ["Kind", "Accounts", f"{RELEASE}, µs", "Now, µs", "Now, per CPU second", "Times as fast"],
        (
            [
                kind.capitalize() if " " in kind else f"`{kind}`",
                f"{len(loads[kind]):,}",
                *map(with_spread, own.values()),
                with_spread([1e6 / each for each in own["now"]]),
                with_spread(ratios(own[RELEASE], own["now"]), ".2f"),
            ]
            for kind, own in spent.items()
        ),
    )


if __name__ == "__main__":
    parser = option_parser(__doc__, rounds=7, seconds=0.7)
    parser.add_argument("data", type=Path)
    main(**vars(parser.parse_args()))
