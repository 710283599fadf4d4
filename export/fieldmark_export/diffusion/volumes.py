"""Train the next-hour graph, and score it on hashtags that it has not seen."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesRegressor

from fieldmark.analysis.hashtags import HOUR, HashtagCollector
from fieldmark.diffusion import forecast_volumes
from fieldmark.diffusion.cascade import Floats
from fieldmark.diffusion.volume import GRAPH_NAMES, HOURS, volume_features
from fieldmark.readers.reading import Reading
from fieldmark.readers.records import ReadOptions
from fieldmark_export.diffusion.quantiles import HIGH, LOW, MEDIAN, Term, boosted, quantile_graph
from fieldmark_export.reference.sheet import Sheet, show_table
from fieldmark_export.settings import Run

TREES = {"max_features": 0.4, "learning_rate": 0.03, "n_estimators": 200}
ENDS = TREES | {"max_depth": 3, "min_samples_leaf": 20}
MIDDLE = TREES | {"max_depth": 4, "min_samples_leaf": 10}
SHRINKAGE = 0.9  # Towards repeating the last hour, which is hard to beat in a week not seen.
TUNED_ON = ("gohawks", "nfl", "sb49")
LATE = datetime(2015, 1, 26, tzinfo=UTC).timestamp()  # Between the play-offs and the final.


class Windows(NamedTuple):
    """Runs of six hours, each with the hour after it."""

    hours: Floats
    following: Floats
    hours_of_day: NDArray[np.int64]
    late: NDArray[np.bool_]

    def where(self, chosen: NDArray[np.bool_]) -> "Windows":
        return Windows(
            self.hours[chosen], self.following[chosen], self.hours_of_day[chosen], self.late[chosen]
        )

    def miss(self, guesses: Floats) -> float:
        return float(np.abs(guesses - self.following).sum())


def load(data: Path) -> dict[str, Windows]:
    collector = HashtagCollector()
    path = data / "hashtags" / "superbowl-hourly.csv"
    reading = Reading([path], ReadOptions(), print)
    list(reading.records(collector.tables))
    hashtags = {}
    for each in collector.series(reading.log):
        runs = sliding_window_view(each.column("tweets", len(each.hours.rows)), HOURS + 1)
        starts = each.last - HOUR * np.arange(len(runs))[::-1]
        clock = np.array(list(map(each.hour_of_day, starts.tolist())))
        hashtags[each.hours.name] = Windows(runs[:, :-1], runs[:, -1], clock, starts >= LATE)
    return hashtags


def train_volumes(hashtags: Sequence[Windows], folder: Path, seed: int) -> None:
    hours, following, clock, _ = (np.concatenate(parts) for parts in zip(*hashtags, strict=True))
    targets = np.log1p(following) - np.log1p(hours[:, -1])
    # Errors count in posts, so a ratio matters more in what are busy hours for that hashtag.
    busy = np.concatenate([(own.hours[:, -1] + 1) / own.miss(own.hours[:, -1]) for own in hashtags])
    folder.mkdir(parents=True, exist_ok=True)
    for timed, name in GRAPH_NAMES.items():
        features = np.column_stack([volume_features(hours), *[clock] * timed])
        low, high = (
            [Term(boosted(end, seed, **ENDS).fit(features, targets))] for end in (LOW, HIGH)
        )
        middles = [
            boosted(MEDIAN, seed, **MIDDLE).fit(features, targets, busy**0.5),
            ExtraTreesRegressor(60, max_leaf_nodes=200, random_state=seed).fit(
                features, targets, busy**0.75
            ),
        ]
        middle = [Term(trees, SHRINKAGE / len(middles)) for trees in middles]
        (folder / name).write_bytes(quantile_graph(name, features, [low, middle, high]))


def check_volumes(run: Run, sheet: Sheet) -> None:
    """The six hashtags follow the same games, so a left-out one is not quite new. "Other weeks"
    also leaves out the half of the time that is being forecast.
    """
    hashtags, graphs = load(run.data), count()

    def forecast(taught: Sequence[Windows], asked: Windows) -> tuple[Floats, Floats]:
        folder = run.work / f"volume-{next(graphs)}"
        train_volumes(taught, folder, run.seed)
        with_clock, without = (
            np.transpose(forecast_volumes(list(asked.hours), clock, folder))
            for clock in (asked.hours_of_day.tolist(), None)
        )
        return with_clock, without

    ratios, covered = {}, []
    for name, own in hashtags.items():
        others = [windows for other, windows in hashtags.items() if other != name]
        (predicted, low, high), (from_counts, _, _) = forecast(others, own)
        covered += ((low <= own.following) & (own.following <= high)).tolist()
        in_other_weeks = 0.0
        for late in (False, True):
            asked = own.where(own.late == late)
            (guesses, _, _), _ = forecast([each.where(each.late != late) for each in others], asked)
            in_other_weeks += asked.miss(guesses)
        misses = [own.miss(predicted), own.miss(from_counts), in_other_weeks]
        ratios[name] = np.divide(misses, own.miss(own.hours[:, -1]))
    untuned = [own for name, own in ratios.items() if name not in TUNED_ON]
    ratios |= {
        "mean": np.mean(list(ratios.values()), axis=0),
        "mean, not tuned on": np.mean(untuned, axis=0),
    }
    header = ["error over the last hour's", "with the hour", "counts only", "other weeks"]
    show_table(header, [[name, *own.tolist()] for name, own in ratios.items()])
    sheet.add("hashtag error ratio", ratios["mean"][0], len(hashtags))
    sheet.add("hashtag coverage", np.mean(covered), len(covered))
