"""Everything about a dump, from one pass over it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldmark import diffusion
from fieldmark.analysis import cascades
from fieldmark.analysis.classifiers import Classifier
from fieldmark.analysis.hashtags import HashtagCollector, forecast_rows, tags_in
from fieldmark.analysis.rows import Cell, Columns, columns_of, row_of
from fieldmark.analysis.shares import CALIBRATIONS, Shares, estimate_shares
from fieldmark.readers.records import Record, Tally

HAWKES = "mPL"
EXCERPT, HASHTAGS_KEPT = 280, 8


@dataclass(slots=True)
class Sketch:
    """What is kept of an account once it has been classified."""

    id: str
    row: list[Cell]
    name: str
    bio: str
    followers: int | None
    following: int | None
    posts: int
    post: str
    hashtags: list[str]


class Survey:
    def __init__(self, records: Iterable[Record], classifier: Classifier, tally: Tally) -> None:
        self._result_columns = columns_of(classifier.models)
        self.collector, hashtags = cascades.CascadeCollector(), HashtagCollector()
        self.accounts: list[Sketch] = []
        for result, record in classifier.with_records(records):
            if record.flaw:
                tally.note(f"{record.place}: in no cascade or forecast, since {record.flaw}")
            else:
                self.collector.add(record)
                hashtags.add(record)
            row = row_of(result, record.account.screen_name, classifier.models)
            self.accounts.append(sketch_of(record, row))
        self.cascades = sorted(self.collector.cascades(tally), key=len, reverse=True)
        self.hashtags = hashtags.series(tally)
        self.influence = {
            a.user_id: a.influence for a in diffusion.account_influence(self.cascades)
        }

    def column(self, name: str) -> list[Cell]:
        place = list(self._result_columns).index(name)
        return [account.row[place] for account in self.accounts]

    @cached_property
    def shares(self) -> dict[str, tuple[dict[str, Shares], int]]:
        """By model: among the accounts that it could judge, and how many those are."""
        return {model: self._shares_by(model) for model in CALIBRATIONS}

    def _shares_by(self, model: str) -> tuple[dict[str, Shares], int]:
        calibration = CALIBRATIONS[model]
        columns = [self.column(f"{model}_{label}") for label in calibration.base_rates]
        probabilities = np.array(columns, dtype=np.float64).T
        judged = ~np.isnan(probabilities).any(axis=1)
        posts = np.array([account.posts for account in self.accounts], dtype=np.float64)
        if not judged.any():
            return {}, 0
        return estimate_shares(probabilities[judged], posts[judged], calibration), int(judged.sum())

    @cached_property
    def owners(self) -> dict[str, list[Cell]]:
        """For each account that started a cascade, its cells of `cascades.ACCOUNT_COLUMNS`."""
        return {
            owner: cascades.account_row(owner, own, diffusion.fit(own, HAWKES))
            for owner, own in cascades.by_owner(self.cascades).items()
        }

    @cached_property
    def cascade_rows(self) -> list[list[Cell]]:
        return list(cascades.cascade_rows(self.cascades, None))

    @cached_property
    def hashtag_rows(self) -> list[list[Cell]]:
        rows = zip(forecast_rows(self.hashtags), self.hashtags, strict=True)
        return [[*row, round(series.total)] for row, series in rows]

    @property
    def account_columns(self) -> Columns:
        spread = {
            name: kind for name, kind in cascades.ACCOUNT_COLUMNS.items() if name != "user_id"
        }
        return self._result_columns | {"followers": int, "posts": int, "influence": float} | spread

    def account_rows(self) -> Iterator[list[Cell]]:
        no_cascades: list[Cell] = ["", 0, *[None] * (len(cascades.ACCOUNT_COLUMNS) - 2)]
        for each in self.accounts:
            spread = self.owners.get(each.id, no_cascades)[1:]
            yield [*each.row, each.followers, each.posts, self.influence.get(each.id), *spread]


def sketch_of(record: Record, row: list[Cell]) -> Sketch:
    account = record.account
    texts = [post.text for post in account.posts]
    hashtags = Counter(hashtag for text in texts for hashtag in tags_in(text)[0])
    own = (post.text for post in account.posts if not post.reshare_of)
    return Sketch(
        account.id,
        row,
        account.name[:EXCERPT],
        account.description[:EXCERPT],
        account.followers if account.HasField("followers") else None,
        account.following if account.HasField("following") else None,
        len(texts),
        next(own, "")[:EXCERPT],
        [hashtag for hashtag, _ in hashtags.most_common(HASHTAGS_KEPT)],
    )
