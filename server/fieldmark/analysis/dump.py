"""A dump's classifications, shares, cascades and hashtags, from one pass over it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldmark import diffusion
from fieldmark.analysis import cascades
from fieldmark.analysis.classifiers import SHIPPED, Classifier
from fieldmark.analysis.hashtags import HashtagCollector, find_tags, forecast_rows
from fieldmark.analysis.sample import identity_of
from fieldmark.analysis.sample_sheet import SampleCandidate, SampleSheet
from fieldmark.analysis.shares import ModelResults, ModelShares, estimate_shares
from fieldmark.output.result_columns import columns_of, reason_columns, row_of
from fieldmark.output.rows import Cell, Columns
from fieldmark.readers.records import ReadLog, Record

HAWKES = "mPL"
EXCERPT, HASHTAGS_KEPT = 280, 8


@dataclass(slots=True)
class AccountSummary:
    """What is kept of an account once it has been classified."""

    id: str
    identity: int
    row: list[Cell]
    name: str
    bio: str
    followers: int | None
    following: int | None
    posts: int
    post: str
    hashtags: list[str]


class DumpAnalysis:
    def __init__(
        self,
        records: Iterable[Record],
        classifier: Classifier,
        log: ReadLog,
        sheet: SampleSheet | None = None,
    ) -> None:
        self._models = {model.name: model for model in classifier.models}
        self._result_columns = columns_of(classifier.models)
        self.collector, hashtags = cascades.CascadeCollector(), HashtagCollector()
        self.accounts: list[AccountSummary] = []
        for result, record in classifier.with_records(records):
            if record.postings_error:
                log.note(
                    f"{record.place}: in no cascade or forecast, since {record.postings_error}"
                )
            else:
                self.collector.add(record)
                hashtags.add(record)
            row = row_of(result, record.account.screen_name, classifier.models)
            self.accounts.append(summarise_account(record, row))
        self._samples = sheet.labels_for(self._sample_candidates()) if sheet else {}
        self.cascades = sorted(self.collector.cascades(log), key=len, reverse=True)
        self.hashtags = hashtags.series(log)
        self.influence = {
            a.user_id: a.influence for a in diffusion.account_influence(self.cascades)
        }

    def column(self, name: str) -> list[Cell]:
        place = list(self._result_columns).index(name)
        return [account.row[place] for account in self.accounts]

    def reasons(self, model: str) -> list[Cell]:
        return self.column(reason_columns(list(self._models.values()))[model])

    def _sample_candidates(self) -> list[SampleCandidate]:
        pairs = zip(self.accounts, self.column("screen_name"), strict=True)
        return [
            SampleCandidate(account.identity, account.id, str(handle)) for account, handle in pairs
        ]

    @cached_property
    def shares(self) -> dict[str, ModelShares]:
        return {name: self._shares_by(name) for name in SHIPPED}

    def _shares_by(self, name: str) -> ModelShares:
        model = self._models[name]
        columns = [self.column(f"{name}_{label}") for label in model.labels]
        results = ModelResults(
            np.array(columns, dtype=np.float64).T, np.array(self.reasons(name), dtype=np.str_)
        )
        posts = np.array([account.posts for account in self.accounts], dtype=np.float64)
        return estimate_shares(model, results, posts, self._samples.get(name))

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


def summarise_account(record: Record, row: list[Cell]) -> AccountSummary:
    account = record.account
    posts = record.postings or account.posts  # The account may hold only the latest.
    texts = [post.text for post in posts]
    hashtags = Counter(hashtag for text in texts for hashtag in find_tags(text)[0])
    own = (post.text for post in posts if not post.reshare_of)
    return AccountSummary(
        account.id,
        identity_of(account),
        row,
        account.name[:EXCERPT],
        account.description[:EXCERPT],
        account.followers if account.HasField("followers") else None,
        account.following if account.HasField("following") else None,
        len(texts),
        next(own, "")[:EXCERPT],
        [hashtag for hashtag, _ in hashtags.most_common(HASHTAGS_KEPT)],
    )
