"""Table rows for cascades and for the accounts that started them: sizes, fits and influence."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal

from fieldmark import diffusion
from fieldmark.diffusion import Cascade, Hawkes
from fieldmark.diffusion.accounts import MIN_RESHARES, SUMMARY, summaries, supported_viral_score
from fieldmark.diffusion.cascade import finite, per_cascade
from fieldmark.diffusion.sampled import is_sample, plain_size
from fieldmark.diffusion.seismic import seismic_rows
from fieldmark.output.rows import Cell, Columns

Basis = Literal["events", "stated_counts", "undated_count", "none"]

ROWS_AT_ONCE = 4096
SIZE_COLUMNS: Columns = {
    "cascade_id": str,
    "user_id": str,
    "observed_seconds": float,
    "observed_size": int,
    "stated_reshares": int,
    "stated_seconds": float,
    "predicted_size": float,
    "low": float,
    "high": float,
    "basis": str,
    "seismic_size": float,
}
FIT_COLUMNS: Columns = {
    "supercritical": bool,
    **dict.fromkeys(("branching_factor", "viral_score", "K", "theta", "beta", "c", "N"), float),
}
ACCOUNT_COLUMNS: Columns = {"user_id": str, "cascades": int} | FIT_COLUMNS
ACCOUNT_COLUMNS |= dict.fromkeys(SUMMARY, float)
PAIR_COLUMNS: Columns = {"user_id": str, "other_id": str, "distance": float}
INFLUENCE_COLUMNS: Columns = {"user_id": str, "screen_name": str, "total_influence": float}
INFLUENCE_COLUMNS |= {"influence": float, "events": int}
EVENT_COLUMNS: Columns = {"cascade_id": str, "event": int, "time": float, "user_id": str}
EVENT_COLUMNS |= {"screen_name": str, "influence": float}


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


def basis_of(cascade: Cascade) -> Basis:
    if cascade.lacks_count:
        return "none"
    if cascade.stated and not cascade.stated.is_dated:
        return "undated_count"
    return "stated_counts" if is_sample(cascade) else "events"


def cascade_rows(cascades: Iterable[Cascade], model: str | None) -> Iterator[list[Cell]]:
    """Each cascade's predicted size, and its fit if a model is named. Infinity is left empty."""
    cascades = iter(cascades)
    while part := list(islice(cascades, ROWS_AT_ONCE)):
        estimates = iter(diffusion.predict_sizes([each for each in part if not each.lacks_count]))
        for cascade, plain in zip(part, per_cascade(seismic_rows, part), strict=True):
            stated = cascade.stated
            row: list[Cell] = [cascade.id, owner_of(cascade), cascade.horizon, len(cascade)]
            row.append(stated and round(stated.counts[-1]))
            row.append(float(stated.times[-1]) if stated and stated.is_dated else None)
            row += [None, None, None] if cascade.lacks_count else next(estimates)
            row += [basis_of(cascade), plain_size(plain[-1], cascade)]
            if model:
                hawkes = supported_fit([cascade], model)
                row.append(plain_size(hawkes.final_size(cascade), cascade) if hawkes else None)
                row += fit_cells(hawkes, [cascade])
            yield row


def supported_fit(cascades: Sequence[Cascade], model: str) -> Hawkes | None:
    """Fit a Hawkes model, unless reshares are too few or only sampled, which understates spread."""
    if sum(map(len, cascades)) - len(cascades) < MIN_RESHARES:
        return None
    if any(cascade.lacks_count or is_sample(cascade) for cascade in cascades):
        return None
    return diffusion.fit(cascades, model)


def account_rows(owned: Sequence[tuple[str, list[Cascade]]], model: str) -> Iterator[list[Cell]]:
    for (owner, own), summary in zip(owned, summaries([own for _, own in owned]), strict=True):
        yield [owner, len(own), *fit_cells(supported_fit(own, model), own), *summary]


def event_rows(
    cascade: Cascade, scores: Sequence[float], handle_of: Callable[[str], str]
) -> list[list[Cell]]:
    users = cascade.users or [""] * len(cascade)
    handles = map(handle_of, users)
    events = enumerate(zip(cascade.times.tolist(), users, handles, scores, strict=True))
    return [[cascade.id, number, *event] for number, event in events]


def fit_cells(hawkes: Hawkes | None, cascades: Sequence[Cascade]) -> list[Cell]:
    """The cells of `FIT_COLUMNS`. A parameter that is absent, or rests on no reshare, is empty."""
    if not hawkes:
        return [None] * len(FIT_COLUMNS)
    shape = [
        hawkes.theta,
        hawkes.beta if hawkes.model.startswith("m") else None,
        hawkes.c if hawkes.is_power_law else None,
        finite(hawkes.N),
    ]
    score = supported_viral_score(hawkes, cascades)
    strength = [hawkes.is_supercritical, hawkes.branching_factor, score, float(hawkes.K)]
    return [*strength, *(shape if hawkes.K else [None] * len(shape))]
