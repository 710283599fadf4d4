"""What `analyze` costs beside `classify`, and how a report of 100,000 accounts responds.

python benchmarks/report.py DUMP    # needs chromium
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright
from reading import write_dump

ROUNDS = 5
TWEETS = 330_000  # By about 100,000 accounts.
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


def main(dump: Path, folder: Path) -> None:
    pairs = [
        (
            seconds("classify", dump, "-o", folder / "a.jsonl"),
            seconds("analyze", dump, "--out", folder),
        )
        for _ in range(ROUNDS)
    ]
    classify, analyze = map(statistics.median, zip(*pairs, strict=True))
    print(f"classify {classify:.1f} s, analyze {analyze:.1f} s: {analyze / classify:.2f} times")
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
