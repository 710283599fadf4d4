"""A post and its reshares."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fieldmark.common.errors import InvalidInput

Floats = NDArray[np.float64]

MAX_VALUE = 1e12  # For a time or a mark. Beyond it, products of the two would overflow in a fit.


class StatedCounts(NamedTuple):
    """How many reshares the network said that a post had, at each of some times."""

    times: Sequence[float]
    counts: Sequence[float]
    # If not, the times are only a guess. No growth is predicted, and no horizon leaves them out.
    is_dated: bool = True


class Cascade:
    """Events in order of time, the root first at 0, observed until `horizon`.

    Times are seconds from any origin, in any order. Marks are followers. The horizon counts from
    the root: by default it is the last event, and events after a given one are left out.
    With `stated` counts, whose times share the events' origin, the events may be only a sample.
    """

    __slots__ = ("horizon", "id", "is_thinned", "lacks_count", "marks", "stated", "times", "users")

    def __init__(
        self,
        times: ArrayLike,
        marks: ArrayLike | None = None,
        horizon: float | None = None,
        users: Sequence[str] = (),
        id: str = "",
        stated: StatedCounts | None = None,
    ) -> None:
        times = np.asarray(times, dtype=np.float64)
        marks = np.ones_like(times) if marks is None else np.asarray(marks, dtype=np.float64)
        if times.ndim != 1 or not len(times):
            raise InvalidInput("a cascade needs at least its root")
        if marks.shape != times.shape or len(users) not in (0, len(times)):
            raise InvalidInput("a cascade needs as many marks, and users, as times")
        if not (np.abs(times).max() <= MAX_VALUE and 0 <= marks.min() <= marks.max() <= MAX_VALUE):
            raise InvalidInput(
                f"times and marks must be numbers under {MAX_VALUE:g}; marks, from 0"
            )
        if horizon is not None and not horizon >= 0:
            raise InvalidInput("the time watched must be 0 or more")
        order = times.argsort(kind="stable")
        origin = float(times[order[0]])
        times = times[order] - origin
        self.horizon = float(times[-1] if horizon is None else horizon)
        seen = times.searchsorted(self.horizon, side="right")
        self.times: Floats = times[:seen]
        self.marks: Floats = marks[order[:seen]]
        self.users: Sequence[str] = [users[row] for row in order[:seen]] if len(users) else ()
        self.id = id
        self.stated = stated and checked_counts(stated, origin, horizon)
        self.lacks_count = False  # It is known to be a sample, of an unknown number of reshares.
        self.is_thinned = False  # It is a sample, even if it had all up to its last count.

    @classmethod
    def unchecked(
        cls, times: Floats, marks: Floats, horizon: float, users: Sequence[str], id: str
    ) -> "Cascade":
        """Make a cascade of events already in order and from 0, without the costly checks."""
        cascade = cls.__new__(cls)
        cascade.times, cascade.marks, cascade.horizon = times, marks, horizon
        cascade.users, cascade.id, cascade.stated, cascade.lacks_count = users, id, None, False
        cascade.is_thinned = False
        return cascade

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        return f"<Cascade {self.id!r}: {len(self):,} events in {self.horizon:g} s>"

    @property
    def clipped_marks(self) -> Floats:
        """The marks, but at least 1: an account with no followers can still be reshared."""
        return np.maximum(self.marks, 1)

    def until(self, horizon: float) -> "Cascade":
        return Cascade(self.times, self.marks, horizon, self.users, self.id, self.stated)

    @property
    def stated_reshares(self) -> float | None:
        return self.stated.counts[-1] if self.stated else None


def checked_counts(
    stated: StatedCounts, origin: float, horizon: float | None
) -> StatedCounts | None:
    """Check stated counts, and return them timed from the root, in order, and never falling."""
    if len(stated.times) != len(stated.counts):
        raise InvalidInput("a cascade needs as many stated counts as times for them")
    times: list[float] = []
    counts: list[float] = []
    for time, count in sorted(zip(stated.times, stated.counts, strict=True)):
        if not (abs(time) <= MAX_VALUE and 0 <= count <= MAX_VALUE):
            raise InvalidInput(
                f"stated counts and their times must be under {MAX_VALUE:g}; counts, from 0"
            )
        if horizon is None or time - origin <= horizon or not stated.is_dated:
            times.append(max(time - origin, 0))
            counts.append(max(count, counts[-1]) if counts else count)
    return StatedCounts(times, counts, stated.is_dated) if times else None


class Stack(NamedTuple):
    """Cascades of one length, as rows. Most are tiny, and a NumPy call for each would be slow."""

    times: Floats
    marks: Floats
    horizons: Floats  # A column.

    @classmethod
    def of(cls, cascades: Sequence[Cascade]) -> "Stack":
        return cls(
            np.array([cascade.times for cascade in cascades]),
            np.array([cascade.marks for cascade in cascades]),
            np.array([cascade.horizon for cascade in cascades])[:, None],
        )


def per_cascade(function: Callable[[Stack], Floats], cascades: Sequence[Cascade]) -> list[Floats]:
    """Each cascade's row of what `function` gives for its stack."""
    by_length = defaultdict(list)
    for place, cascade in enumerate(cascades):
        by_length[len(cascade.times)].append(place)
    rows = [np.empty(0)] * len(cascades)
    for places in by_length.values():
        found = function(Stack.of([cascades[place] for place in places]))
        for place, row in zip(places, found, strict=True):
            rows[place] = row
    return rows


def finite(value: float) -> float | None:
    """The value, or None if it is infinite, which neither JSON nor a spreadsheet can hold."""
    return value if np.isfinite(value) else None
