"""A dump's classifications, shares, reshares, cascades and hashtags, from one pass over it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, tzinfo
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fieldmark.analysis.shares import estimates
from fieldmark.analysis.shares.estimates import OTHER_PRONOUNS, ModelResults, ModelShares
from fieldmark.analysis.shares.groups import GroupCollector, GroupShares
from fieldmark.analysis.shares.populations import shares_by_population
from fieldmark.analysis.shares.reshare_network import ReshareNetwork
from fieldmark.analysis.shares.sample import ALL
from fieldmark.analysis.shares.sample_sheet import SampleSheet
from fieldmark.analysis.shares.score_shares import Floats
from fieldmark.analysis.spread import cascades, forecasts
from fieldmark.analysis.spread.cascade_collector import CascadeCollector, reshare_totals
from fieldmark.analysis.spread.hashtags import HashtagCollector
from fieldmark.analysis.spread.ranking import Reach, reach_by_user
from fieldmark.analysis.spread.tags import tags_of
from fieldmark.diffusion.sampled import MIN_COVERAGE, known_size
from fieldmark.engine.classifier import SHIPPED, Classifier
from fieldmark.output.results import columns_of, row_of
from fieldmark.output.rows import Cell
from fieldmark.readers.items import Record, postings_of
from fieldmark.readers.observations.observation import Posting
from fieldmark.readers.reading import Reading

HAWKES = "mPL"
NO_LABEL, NOT_IN_DUMP = "no_label", "not_in_dump"
MAX_NAME, HASHTAGS_KEPT, POSTS_KEPT = 280, 8, 5


class Settings(NamedTuple):
    """What the user has said about the analysis, apart from how the dump is read."""

    sample: Path | None
    zone: tzinfo | None
    population: str
    counted_at: float | None
    role: str  # The model that is used as `role`.


class AccountSummary:
    """What a report keeps of an account. `counted` are its posts that are in the population."""

    def __init__(self, record: Record, counted: Sequence[Posting], row: list[Cell]) -> None:
        account = record.account
        self.id, self.screen_name = account.id, account.screen_name
        self.row = row  # Its results.
        self.name, self.bio = account.name[:MAX_NAME], account.description
        self.followers = account.followers if account.HasField("followers") else None
        self.following = account.following if account.HasField("following") else None
        self.only_reshared, self.posts = record.is_only_reshared, len(counted)
        latest = sorted(postings_of(record), key=lambda post: -(post.created_at or 0))[:POSTS_KEPT]
        self.recent = [(post.created_at, post.text, post.is_reshare) for post in latest]
        self.hashtags = [hashtag for post in counted for hashtag in tags_of(post)[0]]
        if len(self.hashtags) > 1:
            self.hashtags = [tag for tag, _ in Counter(self.hashtags).most_common(HASHTAGS_KEPT)]


class Ranked(NamedTuple):
    name: str
    row: int | None  # None for an author who is only named by reshares.
    reach: Reach


class DumpAnalysis:
    """Reads and classifies a dump. Estimates and fits are made when they are first used."""

    def __init__(self, reading: Reading, classifier: Classifier, settings: Settings) -> None:
        self.settings, self.population, log = settings, settings.population, reading.log
        sheet = SampleSheet(settings.sample, log, classifier.models) if settings.sample else None
        given = {model.name: model for model in classifier.models}
        self.models = {name: given[name] for name in (*SHIPPED, *given) if name in given}
        models, is_of_all = list(self.models.values()), self.population == ALL
        self.result_columns = columns_of(models)
        self.accounts: list[AccountSummary] = []
        self.collector, self.network = CascadeCollector(settings.counted_at), ReshareNetwork()
        groups = GroupCollector(settings.zone or UTC)
        volumes = HashtagCollector(settings.zone, with_embedded=is_of_all)
        for result, record in classifier.with_records(reading.records()):
            account = record.account
            if error := record.postings_error:
                log.note(f"{record.place}: in no cascade or forecast, since {error}")
                record = record._replace(postings_error="")  # Its text is still counted.
            postings = postings_of(record)
            record = record if record.postings is not None else record._replace(postings=postings)
            counted = [each for each in postings if is_of_all or not each.is_embedded]
            self.collector.add(record)
            volumes.add(record)
            groups.add(len(self.accounts), record.groups, counted)
            self.network.add(account, postings)
            row = row_of(result, account.screen_name, models)
            self.accounts.append(AccountSummary(record, counted, row))
            if sheet:
                sheet.add(account, record.is_only_reshared)
        self.labels: dict[str, Sequence[str]] = {}  # By model. "" where it gave none.
        self.results: dict[str, ModelResults] = {}
        self._read_results()
        self.period = volumes.period
        self._samples = sheet.labels_by_model(self.population) if sheet else {}
        self._members, self.groups_left_out = groups.largest(reading.options.group_by)
        self.hashtag_accounts, self.hashtag_posts = (
            groups.rows_by_hashtag(),
            groups.posts_by_hashtag(),
        )
        self.network.link()
        self.cascades = sorted(self.collector.cascades(log), key=known_size, reverse=True)
        self.collector.note_undated_counts(self.cascades, log)
        self.hashtags = volumes.series(log)
        self.hashtags.sort(key=lambda each: -self.hashtag_posts[each.hours.name])
        self.reshares_held, self.reshares_known = reshare_totals(self.cascades)
        self.reach = reach_by_user(self.cascades)

    def _read_results(self) -> None:
        """Fill `labels` and `results` from the accounts' rows, in the order of `columns_of`."""
        columns = list(zip(*(account.row for account in self.accounts), strict=True))
        reasons, place = columns[-len(self.models) :], 2  # With no account, there are none.
        for (name, model), own in zip(self.models.items(), reasons, strict=False):
            self.labels[name], *scores = columns[place : place + len(model.labels) + 1]
            probabilities = np.array(scores, dtype=np.float64).T
            self.results[name] = ModelResults(probabilities, np.array(own, dtype=np.str_))
            place += len(model.labels) + 1

    def classes(self, model: str) -> list[str]:
        """Each account's label, or why it has none."""
        pairs = zip(self.labels[model], self.results[model].other_pronouns.tolist(), strict=True)
        return [label or (OTHER_PRONOUNS if is_other else NO_LABEL) for label, is_other in pairs]

    @cached_property
    def populations(self) -> dict[str, dict[str, ModelShares]]:
        """The shares by population and then by model. The chosen population is first."""
        only_reshared = np.array([each.only_reshared for each in self.accounts], dtype=bool)
        (amounts, outside), found = self._amounts(), dict[str, dict[str, ModelShares]]()
        for name, model in self.models.items():
            results, samples = self.results[name], self._samples.get(name, {})
            own = shares_by_population(
                self.population, model, results, only_reshared, amounts, outside, samples
            )
            for population, shares in own.items():
                found.setdefault(population, {})[name] = shares
        return found

    @property
    def shares(self) -> dict[str, ModelShares]:
        return self.populations[self.population]

    @cached_property
    def figures(self) -> dict[str, ModelShares]:
        """The chosen population's shares, with the other populations' figures added."""
        parts = self.populations.values()
        return {name: estimates.joined([each[name] for each in parts]) for name in self.models}

    def _amounts(self) -> tuple[dict[str, Floats], dict[str, float]]:
        """What the shares are of, by account, and how much of each went to no account here."""
        network, rows = self.network, range(len(self.accounts))
        amounts: dict[str, Sequence[float]] = {"posts": [each.posts for each in self.accounts]}
        if network.made:
            amounts["reshares_made"] = [network.made[row] for row in rows]
            amounts["reshares_received"] = [network.received[row] for row in rows]
        outside: dict[str, float] = {}
        outside["reshares_received"] = network.made.total() - sum(
            map(network.received.__getitem__, rows)
        )
        by_user: dict[str, dict[str, float]] = {"stated_reshares": defaultdict(float)}
        for cascade in self.cascades:
            by_user["stated_reshares"][cascades.owner_of(cascade)] += cascade.stated_reshares or 0
        if any(len(cascade) > 1 for cascade in self.cascades):
            by_user["influence"] = {user: each.mean for user, each in self.reach.items()}
        if self.has_spread:
            by_user["total_influence"] = {user: each.total for user, each in self.reach.items()}
        users = {each.id for each in self.accounts}
        for measure, own in by_user.items():
            if any(own.values()):
                amounts[measure] = [own.get(each.id, 0) for each in self.accounts]
                unplaced = sum(own.values()) * (1 / max(self.share_placed, 1e-9) - 1)
                outside[measure] = unplaced + sum(own[user] for user in own.keys() - users)
        return {name: np.array(own, dtype=np.float64) for name, own in amounts.items()}, outside

    def influence_of(self, user: str) -> tuple[float, float] | tuple[None, None]:
        """Its mean and its total."""
        return (reach.mean, reach.total) if (reach := self.reach.get(user)) else (None, None)

    @property
    def share_placed(self) -> float:
        """The share of the reshares that are in a cascade."""
        made = self.network.made.total()
        return self.reshares_held / made if made else 1

    @property
    def is_sample(self) -> bool:
        """Whether many stated reshares are missing. Even a whole stream lacks the earliest."""
        return self.reshares_held < MIN_COVERAGE * self.reshares_known

    @property
    def has_spread(self) -> bool:
        """Whether any post is known to have been reshared."""
        return bool(self.cascades) and known_size(self.cascades[0]) > 1

    def most_influential(self, count: int) -> list[Ranked]:
        """The accounts with the highest totals, among those that led to any reshare."""
        spreaders = (each for each in self.reach.items() if each[1].total > each[1].events)
        first = dict(islice(spreaders, count))
        rows = {each.id: row for row, each in enumerate(self.accounts) if each.id in first}
        ranked = []
        for user, reach in first.items():
            handle, row = self.collector.handle_of(user), rows.get(user)
            name = f"@{handle}" if handle else (row is not None and self.accounts[row].name) or user
            ranked.append(Ranked(name, row, reach))
        return ranked

    def classes_of_ranked(self, ranked: Sequence[Ranked]) -> list[str]:
        classes = self.classes("role")
        return [NOT_IN_DUMP if each.row is None else classes[each.row] for each in ranked]

    @cached_property
    def groups(self) -> list[GroupShares]:
        samples = {name: own[self.population] for name, own in self._samples.items()}
        results, groups = self.results, []
        for by, group, rows, posts in self._members:
            shares = {
                name: estimates.shares_within(model, results[name], rows, posts, samples.get(name))
                for name, model in self.models.items()
            }
            groups.append(GroupShares(by, group, len(rows), int(posts.sum()), shares))
        return groups

    @cached_property
    def reshares_by_class(self) -> dict[str, Counter[tuple[str, str]]]:
        """Counts of reshares by model, and then by the resharer's and the author's classes."""
        counts = {name: Counter[tuple[str, str]]() for name in self.models}
        for name, own in counts.items():
            classes = self.classes(name) + [NOT_IN_DUMP] * len(self.network.outsiders)
            for (resharer, author), reshares in self.network.edges.items():
                own[classes[resharer], classes[author]] += reshares
        return counts

    @cached_property
    def owners(self) -> dict[str, list[Cell]]:
        """For each account that started a cascade, its cells of `cascades.ACCOUNT_COLUMNS`."""
        owned = list(cascades.by_owner(self.cascades).items())
        return {str(row[0]): row for row in cascades.account_rows(owned, HAWKES)}

    @cached_property
    def cascade_rows(self) -> list[list[Cell]]:
        return list(cascades.cascade_rows(self.cascades, None))

    @cached_property
    def hashtag_rows(self) -> list[list[Cell]]:
        rows = zip(forecasts.forecast_rows(self.hashtags), self.hashtags, strict=True)
        return [[*row, self.hashtag_posts[series.hours.name]] for row, series in rows]
