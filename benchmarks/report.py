"""What `analyze` costs beside `classify`, and how a report of 100,000 accounts responds.

python benchmarks/report.py DUMP    # needs chromium
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from operator import itemgetter
from pathlib import Path
from random import Random

from playwright.sync_api import sync_playwright
from reading import tweet, write_dump

ROUNDS = 3
TWEETS = 330_000  # By about 100,000 accounts.
SAMPLE_TWEETS, RESHARED_AUTHORS = 100_000, 30_000
QUIET = ["--disable-background-networking", "--disable-component-update"]
TIMED = """async (action) => {
  const begun = performance.now();
  await eval(action);
  await new Promise(requestAnimationFrame);
  return performance.now() - begun;
}"""
ACTIONS = {
    "zoom": "Plotly.relayout('scatter', {'xaxis.range': [0, 0.2 + Math.random() / 2]})",
    "select": "select(Math.floor(1000 * Math.random()))",
    "filter": "byId('least-bot').value = 5 - byId('least-bot').value; applyFilters()",
    "search": "byId('search').value = byId('search').value == 'an' ? 'ma' : 'an'; applyFilters()",
}


def seconds(*arguments: str | Path) -> float:
    begun = time.perf_counter()
    subprocess.run([sys.executable, "-m", "fieldmark", *arguments], check=True, capture_output=True)
    return time.perf_counter() - begun


def write_sample(path: Path) -> None:
    """As a sampled stream gives it: the authors who are reshared have one or two reshares."""
    random, records = Random(0), []
    for author in range(1, RESHARED_AUTHORS + 1):
        number, count = random.randrange(SAMPLE_TWEETS), 0
        original = tweet(number, author) | {"id": f"o{author}", "id_str": f"o{author}"}
        for _ in range(random.randint(1, 2)):
            number, count = number + random.randint(1, 3000), count + int(random.paretovariate(0.7))
            records.append(
                (number, {"retweeted_status": original | {"retweet_count": min(count, 10**6)}})
            )
    records += [(random.randrange(SAMPLE_TWEETS), {}) for _ in range(SAMPLE_TWEETS - len(records))]
    with path.open("w") as file:
        for place, (number, rest) in enumerate(sorted(records, key=itemgetter(0))):
            own = tweet(number, RESHARED_AUTHORS + random.randint(1, SAMPLE_TWEETS))
            own["text"] += f" #tag{int(random.paretovariate(0.5))}" * (random.random() < 0.3)
            print(json.dumps(own | {"id": place, "id_str": str(place + 1)} | rest), file=file)


def compare(name: str, dump: Path, folder: Path) -> None:
    commands = {
        "classify to JSONL": ("classify", dump, "-o", folder / "a.jsonl"),
        "classify to CSV": ("classify", dump, "-o", folder / "a.csv"),
        "analyze": ("analyze", dump, "--out", folder),
    }
    rounds = [[seconds(*command) for command in commands.values()] for _ in range(ROUNDS)]
    spent = dict(zip(commands, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    for command, own in spent.items():
        print(
            f"{name}: {command} {own:.1f} s; analyze takes {spent['analyze'] / own:.2f} times that"
        )


def main(dump: Path, folder: Path) -> None:
    compare(dump.name, dump, folder)
    write_sample(folder / "sample")
    compare("the generated sample", folder / "sample", folder)
    write_dump(folder / "large", TWEETS)
    seconds("analyze", folder / "large", "--out", folder)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET
        ).new_page()
        begun = time.perf_counter()
        page.goto((folder / "report.html").as_uri(), timeout=120_000)
        print(page.inner_text("#matches"), f"Opens in {time.perf_counter() - begun:.1f} s.")
        for name, action in ACTIONS.items():
            spent = statistics.median(page.evaluate(TIMED, action) for _ in range(ROUNDS))
            print(f"{name}: {spent:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
