"""M3 beside `role`, in alternating rounds of CPU time. `run.sh` installs it and calls this.

Both get only what M3 reads: the names, the bio and, in the second case, a picture.
"""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from real_accounts import full_accounts, profiles, write_request
from rounds import ENVIRONMENTS, in_turn, option_parser, save_rounds
from tables import print_table, ratios, with_spread
from timed_process import timed_process

from fieldmark_client import Account

TEXTS, PICTURES = 256, 16
HERE = Path(__file__).parent


def as_m3_reads(accounts: Sequence[Account], count: int) -> list[Account]:
    kept = [account for account in accounts if account.screen_name.isascii()]  # M3 fails on others.
    return [
        Account(name=a.name, screen_name=a.screen_name, description=a.description, avatar=a.avatar)
        for a in kept[:count]
    ]


def write_m3_records(path: Path, accounts: Sequence[Account]) -> Path:
    records = []
    for number, account in enumerate(accounts):
        record = {key: getattr(account, key) for key in ("name", "screen_name", "description")}
        if account.avatar:
            (path.parent / "pictures").mkdir(exist_ok=True)
            (path.parent / "pictures" / f"{number}.jpeg").write_bytes(account.avatar)
            record["img_path"] = str(path.parent / "resized" / f"{number}.jpeg")
        records.append(record | {"id": str(number), "lang": "en"})
    path.write_text(json.dumps(records))
    return path


def main(data: Path, rounds: int, seconds: float) -> None:
    loads = {
        "Names and bio": as_m3_reads(profiles(data), TEXTS),
        "With a picture": as_m3_reads(full_accounts(data), PICTURES),
    }
    spent: dict[str, dict[str, list[float]]] = {kind: {"M3": [], "role": []} for kind in loads}
    with (
        tempfile.TemporaryDirectory() as folder,
        timed_process(ENVIRONMENTS / "m3" / "bin" / "python", HERE / "time_m3.py") as m3,
        timed_process(sys.executable, HERE / "time_engine.py", "role") as role,
    ):
        for kind, accounts in loads.items():
            contenders = [
                ("M3", m3, write_m3_records(Path(folder, f"{kind}.json"), accounts)),
                ("role", role, write_request(Path(folder, kind), accounts)),
            ]
            for number in range(rounds):
                for name, measure, path in in_turn(contenders, number):
                    spent[kind][name].append(1e6 * measure(path, seconds))
    save_rounds("m3", {"microseconds per account": spent})
    print_table(
        f"CPU time per real account in process, on one thread, over {rounds} rounds",
        ["Input", "Accounts", "M3, µs", "`role`, µs", "Ratio"],
        (
            [
                kind,
                str(len(loads[kind])),
                *map(with_spread, own.values()),
                with_spread(ratios(own["M3"], own["role"])),
            ]
            for kind, own in spent.items()
        ),
    )


if __name__ == "__main__":
    parser = option_parser(__doc__, rounds=3, seconds=1)
    parser.add_argument("data", type=Path)
    main(**vars(parser.parse_args()))
