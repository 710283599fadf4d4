"""Run a branch's graph on invented accounts, to check it and to measure what it costs."""

import io
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fieldmark.common.errors import FieldmarkError
from fieldmark.common.session import Session
from fieldmark.engine.arrays import Floats
from fieldmark.engine.features.batch import AccountBatch
from fieldmark.engine.features.feeds import COUNT_NAMES, TextFeed, joined_text
from fieldmark.engine.features.input_table import BranchInput
from fieldmark.engine.text_batches import Padding, with_text_batches
from fieldmark.engine.workload import GraphCost
from fieldmark_client import Account, Post

TEXTS = (
    "Sad news.",
    "Bread daily from 7",
    "What a dull match that was today",
    "Teacher, runner and mother of two. I love coffee, birds and the sea",
)
BYTES_PER_TOKEN, LONG_STRING_BYTES = 5, 20_000
TIMED_SECONDS, MOST_TIMED = 0.05, 256


def sample_accounts(texts: Sequence[str] = TEXTS) -> list[Account]:
    accounts = []
    for number, text in enumerate(texts):
        avatar, posts = io.BytesIO(), [Post(text=text), Post(text=text, reshare_of="1")]
        pixels = np.random.default_rng(number).integers(0, 256, (8, 8, 3), np.uint8)
        Image.fromarray(pixels).save(avatar, "PNG")
        fields: dict[str, Any] = dict.fromkeys(("name", "screen_name", "description"), text)
        fields |= {name: (at + 2) ** (number + 1) for at, name in enumerate(COUNT_NAMES)}
        accounts.append(Account(**fields, posts=posts, avatar=avatar.getvalue()))
    return accounts


class Trial:
    def __init__(self, graph: Path, source: BranchInput) -> None:
        self._session, self._folder, self._source = Session(graph), graph.parent, source
        feeds = getattr(source.featuriser, "feeds", ())
        self._texts = [feed for feed in feeds if isinstance(feed, TextFeed)]
        self._reads_avatar = not feeds or any(feed.kind == "pixels" for feed in feeds)

    def scores(self, accounts: Sequence[Account], padding: Padding) -> Floats:
        """The graph's output for each account alone if `padding` is "none", or else together."""
        run = with_text_batches(self._session.run, self._source, self._folder, padding)
        batches = [[each] for each in accounts] if padding == "none" else [accounts]
        outputs = [run(self._source.features(AccountBatch(batch)).inputs) for batch in batches]
        if len({output.shape[1] for output in outputs}) > 1:
            raise FieldmarkError(
                "the graph gives more scores for a longer text. It must classify a whole text, "
                "not its tokens, and its inputs' first axis must be the batch"
            )
        return np.concatenate(outputs)

    def cost(self) -> GraphCost:
        """Time short accounts, and one with as much text as the graph reads."""
        short = sample_accounts(TEXTS[2:])[0]
        usual = self._microseconds(short)
        if not self._texts:
            return GraphCost("avatar" if self._reads_avatar else "counts", round(usual, 1))
        feed = self._texts[0]
        most = BYTES_PER_TOKEN * feed.tokens.max_tokens if feed.tokens else None
        # A word for each token, since the longest text must be known to work.
        repeats = (most or LONG_STRING_BYTES) // BYTES_PER_TOKEN // len(TEXTS[-1].split()) + 1
        long = sample_accounts([" ".join([TEXTS[-1]] * repeats)])[0]
        sizes = [len(joined_text(each, feed.fields, feed.separator)) for each in (short, long)]
        added = max(min(sizes[1], most or sizes[1]) - sizes[0], 1)
        per_byte = max(self._microseconds(long) - usual, 0) / added
        fields = {field for each in self._texts for field in each.fields}
        reads_posts = not fields.isdisjoint(("posts", "reshares"))
        per_account = max(usual - per_byte * sizes[0], usual / 4)
        return GraphCost(
            "posts" if reads_posts else "profile", round(per_account, 1), round(per_byte, 3), most
        )

    def _microseconds(self, account: Account) -> float:
        """CPU time for each account, in a batch that takes long enough to be timed."""
        padding: Padding = "none" if self._session.fixed_rows else "least"
        run, count = with_text_batches(self._session.run, self._source, self._folder, padding), 1
        inputs = self._source.features(AccountBatch([account])).inputs
        while True:
            repeated = {name: values.repeat(count, axis=0) for name, values in inputs.items()}
            started = time.thread_time()
            run(repeated)
            if (seconds := time.thread_time() - started) > TIMED_SECONDS or count >= MOST_TIMED:
                return 1e6 * seconds / count
            count *= 4
