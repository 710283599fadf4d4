"""Cascades from dumps and tables, and the rows that describe them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from fieldmark import diffusion
from fieldmark.diffusion import Cascade, Hawkes
from fieldmark.diffusion.accounts import SUMMARY, typical_root
from fieldmark.diffusion.cascade import finite
from fieldmark.output.rows import Cell, Columns
from fieldmark.readers.records import ReadLog, Record, postings_of
from fieldmark.readers.tables.diffusion_tables import CascadeTables

Event = tuple[float, int, str]  # Its time, its author's followers, and its author.

PREDICTED_AT_ONCE, EXCERPT = 256, 140
SIZE_COLUMNS: Columns = {
    "cascade_id": str,
    "user_id": str,
    "observed_seconds": float,
    "observed_size": int,
    "predicted_size": float,
    "low": float,
    "high": float,
    "seismic_size": float,
}
FIT_COLUMNS: Columns = {
    "supercritical": bool,
    **dict.fromkeys(("branching_factor", "viral_score", "K", "theta", "beta", "c", "N"), float),
}
ACCOUNT_COLUMNS: Columns = {"user_id": str, "cascades": int} | FIT_COLUMNS
ACCOUNT_COLUMNS |= dict.fromkeys(SUMMARY, float)
PAIR_COLUMNS: Columns = {"user_id": str, "other_id": str, "distance": float}
INFLUENCE_COLUMNS: Columns = {"user_id": str, "influence": float, "events": int}
EVENT_COLUMNS: Columns = {"cascade_id": str, "event": int, "time": float, "user_id": str}
EVENT_COLUMNS |= {"influence": float}


class CascadeCollector:
    def __init__(self) -> None:
        self.tables = CascadeTables()
        self._roots: dict[str, Event] = {}
        self._excerpts: dict[str, str] = {}
        self._reshares: dict[str, list[Event]] = defaultdict(list)
        self._end = -math.inf

    def add(self, record: Record) -> None:
        user = "" if record.is_text else record.account.id
        for number, posting in enumerate(postings_of(record)):
            if posting.created_at is not None:
                event = posting.created_at, posting.followers or 0, user
                self._end = max(self._end, posting.created_at)
                if posting.reshare_of or posting.text.startswith("RT @"):
                    self._reshares[posting.reshare_of].append(event)
                else:
                    cascade_id = posting.id or f"{record.account.id}/{number}"
                    self._roots[cascade_id] = event
                    self._excerpts[cascade_id] = posting.text[:EXCERPT]

    def origin(self, cascade: Cascade) -> tuple[float, str]:
        """The time and an excerpt of a dump cascade's first post."""
        return self._roots[cascade.id][0], self._excerpts[cascade.id]

    def cascades(self, log: ReadLog, observe: float | None = None) -> list[Cascade]:
        """A table's cascades are observed until their last events, and a dump's until it ends.

        `observe` sets that time for a table, and caps it for a dump.
        """
        cascades = [
            Cascade(events.times, events.marks, observe, events.users, cascade_id)
            for cascade_id, events in self.tables.cascades.items()
        ]
        for cascade_id, root in self._roots.items():
            # Sorted in full, so that the order of the file does not settle ties.
            times, marks, users = zip(
                root, *sorted(self._reshares.get(cascade_id, ())), strict=True
            )
            horizon = min(self._end - root[0], math.inf if observe is None else observe)
            cascades.append(
                Cascade([max(t, root[0]) for t in times], marks, horizon, users, cascade_id)
            )
        if lost := sum(len(own) for key, own in self._reshares.items() if key not in self._roots):
            log.note(f"{lost:,} reshares are in no cascade, since their originals are not here")
        return cascades


def owner_of(cascade: Cascade) -> str:
    return cascade.users[0] if cascade.users else ""


def by_owner(cascades: Iterable[Cascade]) -> dict[str, list[Cascade]]:
    """Each account's own cascades, the account with the most events first."""
    owned = defaultdict(list)
    for cascade in cascades:
        if owner := owner_of(cascade):
            owned[owner].append(cascade)
    return dict(sorted(owned.items(), key=lambda item: -sum(map(len, item[1]))))


def cascade_columns(model: str | None) -> Columns:
    return SIZE_COLUMNS | {"hawkes_size": float} | FIT_COLUMNS if model else SIZE_COLUMNS


def cascade_rows(cascades: Iterable[Cascade], model: str | None) -> Iterator[list[Cell]]:
    """An infinite size is left empty."""
    cascades = iter(cascades)
    while part := list(islice(cascades, PREDICTED_AT_ONCE)):
        for cascade, estimate in zip(part, diffusion.predict_sizes(part), strict=True):
            row: list[Cell] = [cascade.id, owner_of(cascade), cascade.horizon, len(cascade)]
            row += [*estimate, finite(diffusion.seismic(cascade).final_size)]
            if model:
                hawkes = diffusion.fit(cascade, model)
                row += [finite(float(hawkes.final_size(cascade))), *fit_cells(hawkes, [cascade])]
            yield row


def account_row(owner: str, own: Sequence[Cascade], hawkes: Hawkes) -> list[Cell]:
    return [owner, len(own), *fit_cells(hawkes, own), *diffusion.summarise(own).values()]


def event_rows(cascade: Cascade, scores: Sequence[float]) -> list[list[Cell]]:
    users = cascade.users or [""] * len(cascade)
    events = enumerate(zip(cascade.times.tolist(), users, scores, strict=True))
    return [[cascade.id, number, *event] for number, event in events]


def fit_cells(hawkes: Hawkes, cascades: Sequence[Cascade]) -> list[Cell]:
    """A parameter that the model lacks, or that no reshare informed, is left empty."""
    shape = [
        hawkes.theta,
        hawkes.beta if hawkes.model.startswith("m") else None,
        hawkes.c if hawkes.is_power_law else None,
        finite(hawkes.N),
    ]
    score = finite(hawkes.viral_score(typical_root(cascades)))
    strength = [hawkes.is_supercritical, hawkes.branching_factor, score, float(hawkes.K)]
    return [*strength, *(shape if hawkes.K else [None] * len(shape))]
