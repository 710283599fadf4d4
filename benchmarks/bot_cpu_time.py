"""CPU time to featurise and score 100 posts: `bot` against NLTK with scikit-learn.

python benchmarks/bot_cpu_time.py DATA/pan19/en-dev.jsonl.gz
"""

import logging
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from nltk.tokenize import TweetTokenizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from fieldmark.engine.engine import load_engine
from fieldmark.engine.workload import Workload
from fieldmark.readers.options import ReadOptions
from fieldmark.readers.reading import Reading
from fieldmark_client import Account

ROUNDS, AUTHORS = 3, 300
FOLDED = re.compile(r"(http|@|#)\S+")
TOKENISER = TweetTokenizer(preserve_case=False)


def documents(accounts: Sequence[Account]) -> list[str]:
    timelines = (" ".join(post.text for post in account.posts) for account in accounts)
    return [" ".join(TOKENISER.tokenize(FOLDED.sub(r"\1", text))) for text in timelines]


def main(path: Path) -> None:
    records = list(Reading([path], ReadOptions(), logging.warning).records())
    records = records[:: max(len(records) // AUTHORS, 1)]
    accounts = [record.account for record in records]
    # The n-gram ranges of `bot`'s timeline branch. Its other branches are timed on its side only.
    characters = TfidfVectorizer(analyzer="char", ngram_range=(1, 3), sublinear_tf=True)
    words = TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True)
    plain = make_pipeline(make_union(characters, words), LinearSVC())
    plain.fit(documents(accounts), [record.fields["label"] == "bot" for record in records])
    engine = load_engine(None, "cpu", ["bot"])

    def milliseconds(classify: Callable[[list[Account]], object]) -> float:
        started = time.process_time()
        for batch in Workload().split(accounts):
            classify(batch)
        return (time.process_time() - started) / len(accounts) * 1e3

    ratios = []
    for number in range(1, ROUNDS + 1):
        ours = milliseconds(lambda batch: engine.classify(batch, engine.select(())))
        theirs = milliseconds(lambda batch: plain.decision_function(documents(batch)))
        ratios.append(theirs / ours)
        print(f"round {number}: bot {ours:.2f} ms, plain {theirs:.1f} ms, ratio {ratios[-1]:.1f}")
    print(f"{len(accounts)} authors; median ratio {statistics.median(ratios):.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
