"""Train the final-size graph, and score it on cascades that it has not seen."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from fieldmark.analysis.cascades import CascadeCollector
from fieldmark.diffusion import Cascade, fit, predict_sizes, seismic
from fieldmark.diffusion.size import LOG_GROWTH_OFFSET, size_features
from fieldmark.output.rows import Cell
from fieldmark.readers.reading import Reading
from fieldmark.readers.records import ReadOptions
from fieldmark_export.diffusion.quantiles import HIGH, LOW, MEDIAN, Term, boosted, quantile_graph
from fieldmark_export.reference.sheet import Sheet, show_table
from fieldmark_export.settings import Run
from fieldmark_export.splits import bucket_of

# `seismic` holds only cascades that ended large. Alone, it would teach that all do.
FILES = {"seismic": "seismic.csv.gz", "pheme": "pheme.csv.gz", "auspol": "auspol.csv"}
WATCHES = [60 * minutes for minutes in (1, 5, 10, 20, 30, 45, 60, 90, 120, 240, 480, 1440, 10_080)]
WATCHES_OF_A_SMALL_ONE, SMALL = 2, 5
REPORTED_WATCH, FOLDS = 3600, 5
TREES = {"min_samples_leaf": 20, "max_features": 0.3}
ENDS = TREES | {"n_estimators": 120, "learning_rate": 0.08, "max_depth": 4}
MIDDLE = TREES | {"n_estimators": 250, "learning_rate": 0.05, "max_depth": 8}


class Known(NamedTuple):
    source: str
    cascade: Cascade

    @property
    def fold(self) -> int:
        return bucket_of(f"{self.source} {self.cascade.id}", FOLDS)

    @property
    def tuned_on(self) -> bool:
        """Settings were chosen on these, so only the others are reported."""
        return bucket_of(f"tuning {self.source} {self.cascade.id}", 3) == 0


def load(data: Path) -> list[Known]:
    known = []
    for source, name in FILES.items():
        collector = CascadeCollector()
        reading = Reading([data / "cascades" / name], ReadOptions(), print)
        list(reading.records(collector.tables))
        known += [Known(source, cascade) for cascade in collector.cascades(reading.log)]
    return known


def glimpses(cascade: Cascade, random: Random) -> Iterator[Cascade]:
    """At set times; and just as an event comes, which is all that a table without a time tells."""
    watches = [watch * random.uniform(0.7, 1.4) for watch in WATCHES]
    watches += [random.choice(cascade.times.tolist()), cascade.times[-1]]
    if len(cascade) < SMALL:
        watches = random.sample(watches, WATCHES_OF_A_SMALL_ONE)
    return map(cascade.until, watches)


def train_sizes(known: Sequence[Known], seed: int) -> bytes:
    random = Random(seed)
    seen = [(each, part) for each in known for part in glimpses(each.cascade, random)]
    features = np.array([size_features(part) for _, part in seen])
    targets = np.log(
        np.log([len(each.cascade) / len(part) for each, part in seen]) + LOG_GROWTH_OFFSET
    )
    points = {LOW: ENDS, MEDIAN: MIDDLE, HIGH: ENDS}
    fitted = (
        boosted(point, seed, **settings).fit(features, targets)
        for point, settings in points.items()
    )
    return quantile_graph("size", features, [[Term(trees)] for trees in fitted])


def check_sizes(run: Run, sheet: Sheet) -> None:
    known = load(run.data)
    watched = [each.cascade.until(REPORTED_WATCH) for each in known]
    folds = np.array([each.fold for each in known])
    estimates = np.empty((len(known), 3))
    for fold in range(FOLDS):
        graph = run.work / f"size-without-{fold}.onnx"
        graph.write_bytes(train_sizes([each for each in known if each.fold != fold], run.seed))
        estimates[folds == fold] = predict_sizes(
            [watched[n] for n in np.flatnonzero(folds == fold)], graph
        )
    finals, sizes = (
        np.array(list(map(len, own))) for own in ([each.cascade for each in known], watched)
    )
    table: list[list[Cell]] = []
    for source in FILES:
        own, tuned_on = np.array([(each.source == source, each.tuned_on) for each in known]).T
        (rows,) = np.nonzero(own & ~tuned_on)
        final, (predicted, low, high) = finals[rows], estimates[rows].T
        guesses = {
            "learned": predicted,
            "SEISMIC": [seismic(watched[row]).final_size for row in rows],
            "Hawkes": [fit(watched[row]).final_size(watched[row]) for row in rows],
            # It is told which set a cascade is from, which the learned model is not.
            "constant": sizes[rows] * np.median((finals / sizes)[own & tuned_on]),
        }
        errors = {
            name: float(np.median(np.abs(guess / final - 1))) for name, guess in guesses.items()
        }
        infinite = [float(np.isinf(guesses[name]).mean()) for name in ("SEISMIC", "Hawkes")]
        table.append([source, len(rows), *errors.values(), *infinite])
        sheet.add(f"{source} median error", errors["learned"], len(rows))
        covered = np.mean((low <= final) & (final <= high))
        sheet.add(f"{source} coverage", covered, len(rows))
    show_table(["median error", "of", *guesses, "SEISMIC infinite", "Hawkes infinite"], table)
