"""The CPU time of `role-large` beside that of `role`, in one thread."""

import time
from collections import defaultdict
from pathlib import Path

from machine import print_machine
from rounds import in_turn, option_parser
from tables import print_table, ratios, with_spread

from fieldmark.engine.engine import load_engine
from fieldmark.serving.loadtest.accounts import generate

MODELS = ("role", "role-large")
ACCOUNTS = {"profile": 200, "full": 16}


def main() -> None:
    parser = option_parser(__doc__, rounds=3, seconds=0)
    parser.add_argument("models", type=Path, help="the folder that role-large was built into")
    given = parser.parse_args()
    engine, rows = load_engine(given.models, "cpu", MODELS), []
    for kind, count in ACCOUNTS.items():
        accounts, times = generate(kind, count), defaultdict(list)
        for number in range(given.rounds):
            for name in in_turn(MODELS, number):
                started = time.thread_time()
                list(engine.on_one_thread(engine.select([name])).classify(accounts))
                times[name].append(1000 * (time.thread_time() - started) / count)
        cells = [with_spread(times[name], ".3g") for name in MODELS]
        rows.append(
            [f"`{kind}`", *cells, with_spread(ratios(*map(times.__getitem__, MODELS[::-1])))]
        )
    print_machine()
    print_table("Milliseconds of a core for each account", ["Account", *MODELS, "Ratio"], rows)


if __name__ == "__main__":
    main()
