"""A post and its reshares."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fieldmark.errors import InvalidInput

Floats = NDArray[np.float64]

MAX_VALUE = 1e12  # For a time or a mark. Beyond it, products of the two would overflow in a fit.


class Cascade:
    """Events in order of time, the root first at 0, observed until `horizon`.

    Times are seconds from any origin, in any order. Marks are followers. The horizon counts from
    the root: by default it is the last event, and events after a given one are left out.
    """

    __slots__ = ("horizon", "id", "marks", "times", "users")

    def __init__(
        self,
        times: ArrayLike,
        marks: ArrayLike | None = None,
        horizon: float | None = None,
        users: Sequence[str] = (),
        id: str = "",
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
        times = times[order] - times[order[0]]
        self.horizon = float(times[-1] if horizon is None else horizon)
        seen = times.searchsorted(self.horizon, side="right")
        self.times: Floats = times[:seen]
        self.marks: Floats = marks[order[:seen]]
        self.users: Sequence[str] = [users[row] for row in order[:seen]] if len(users) else ()
        self.id = id

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        return f"<Cascade {self.id!r}: {len(self):,} events in {self.horizon:g} s>"

    @property
    def clipped_marks(self) -> Floats:
        """The marks, but at least 1: an account with no followers can still be reshared."""
        return np.maximum(self.marks, 1)

    def until(self, horizon: float) -> "Cascade":
        return Cascade(self.times, self.marks, horizon, self.users, self.id)


def finite(value: float) -> float | None:
    """None if infinite. JSON has no infinity, and a spreadsheet would take it for text."""
    return value if np.isfinite(value) else None
