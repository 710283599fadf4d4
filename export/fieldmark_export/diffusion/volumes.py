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
from fieldmark_export.diffusion.quantiles import (
    HIGH,
    LOW,
    MEDIAN,
    WeightedRegressor,
    quantile_graph,
    quantile_regressor,
)
from fieldmark_export.reference.metrics import Metrics, show_table
from fieldmark_export.settings import Run

TREE_SETTINGS = {"max_features": 0.4, "learning_rate": 0.03, "n_estimators": 200}
INTERVAL_SETTINGS = TREE_SETTINGS | {"max_depth": 3, "min_samples_leaf": 20}
MEDIAN_SETTINGS = TREE_SETTINGS | {"max_depth": 4, "min_samples_leaf": 10}
SHRINKAGE = 0.9  # Towards repeating the last hour, which is hard to beat in a week not seen.
TUNED_ON = ("gohawks", "nfl", "sb49")
LATE_FROM = datetime(2015, 1, 26, tzinfo=UTC).timestamp()  # Between the play-offs and the final.


class Windows(NamedTuple):
    """Runs of six hours, each with the hour after it."""

    hours: Floats
    following: Floats
    hours_of_day: NDArray[np.int64]
    is_late: NDArray[np.bool_]

    def where(self, chosen: NDArray[np.bool_]) -> "Windows":
        return Windows(
            self.hours[chosen],
            self.following[chosen],
            self.hours_of_day[chosen],
            self.is_late[chosen],
        )

    def absolute_error(self, predictions: Floats) -> float:
        return float(np.abs(predictions - self.following).sum())


def load(data: Path) -> dict[str, Windows]:
    collector = HashtagCollector()
    path = data / "hashtags" / "superbowl-hourly.csv"
    reading = Reading([path], ReadOptions(), print)
    list(reading.records(collector.tables))
    hashtags = {}
    for each in collector.series(reading.log):
        runs = sliding_window_view(each.column("tweets", len(each.hours.rows)), HOURS + 1)
        starts = each.last - HOUR * np.arange(len(runs))[::-1]
        hours_of_day = np.array(list(map(each.hour_of_day, starts.tolist())))
        hashtags[each.hours.name] = Windows(
            runs[:, :-1], runs[:, -1], hours_of_day, starts >= LATE_FROM
        )
    return hashtags


def train_volumes(hashtags: Sequence[Windows], folder: Path, seed: int) -> None:
    hours, following, hours_of_day, _ = (
        np.concatenate(parts) for parts in zip(*hashtags, strict=True)
    )
    targets = np.log1p(following) - np.log1p(hours[:, -1])
    # Errors count in posts, so a ratio matters more in what are busy hours for that hashtag.
    weights = np.concatenate(
        [(own.hours[:, -1] + 1) / own.absolute_error(own.hours[:, -1]) for own in hashtags]
    )
    folder.mkdir(parents=True, exist_ok=True)
    for timed, name in GRAPH_NAMES.items():
        features = np.column_stack([volume_features(hours), *[hours_of_day] * timed])
        low, high = (
            quantile_regressor(end, seed, **INTERVAL_SETTINGS).fit(features, targets)
            for end in (LOW, HIGH)
        )
        medians = [
            quantile_regressor(MEDIAN, seed, **MEDIAN_SETTINGS).fit(
                features, targets, weights**0.5
            ),
            ExtraTreesRegressor(60, max_leaf_nodes=200, random_state=seed).fit(
                features, targets, weights**0.75
            ),
        ]
        median = [WeightedRegressor(trees, SHRINKAGE / len(medians)) for trees in medians]
        columns = [[WeightedRegressor(low)], median, [WeightedRegressor(high)]]
        (folder / name).write_bytes(quantile_graph(name, features, columns))


def check_volumes(run: Run, metrics: Metrics) -> None:
    """The six hashtags follow the same games, so a left-out one is not quite new. "Other weeks"
    also leaves out the half of the time that is being forecast.
    """
    hashtags, graphs = load(run.data), count()

    def forecast(training: Sequence[Windows], test: Windows) -> tuple[Floats, Floats]:
        folder = run.work / f"volume-{next(graphs)}"
        train_volumes(training, folder, run.seed)
        with_hour, without = (
            np.transpose(forecast_volumes(list(test.hours), hours_of_day, folder))
            for hours_of_day in (test.hours_of_day.tolist(), None)
        )
        return with_hour, without

    ratios, covered = {}, []
    for name, own in hashtags.items():
        others = [windows for other, windows in hashtags.items() if other != name]
        (predicted, low, high), (from_counts, _, _) = forecast(others, own)
        covered += ((low <= own.following) & (own.following <= high)).tolist()
        in_other_weeks = 0.0
        for is_late in (False, True):
            test = own.where(own.is_late == is_late)
            (predictions, _, _), _ = forecast(
                [each.where(each.is_late != is_late) for each in others], test
            )
            in_other_weeks += test.absolute_error(predictions)
        errors = [own.absolute_error(predicted), own.absolute_error(from_counts), in_other_weeks]
        ratios[name] = np.divide(errors, own.absolute_error(own.hours[:, -1]))
    untuned = [own for name, own in ratios.items() if name not in TUNED_ON]
    ratios |= {
        "mean": np.mean(list(ratios.values()), axis=0),
        "mean, not tuned on": np.mean(untuned, axis=0),
    }
    header = ["error over the last hour's", "with the hour", "counts only", "other weeks"]
    show_table(header, [[name, *own.tolist()] for name, own in ratios.items()])
    metrics.add("hashtag error ratio", ratios["mean"][0], len(hashtags))
    metrics.add("hashtag coverage", np.mean(covered), len(covered))
