"""The JSON data for the report's script."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from fieldmark.analysis.cascades import ACCOUNT_COLUMNS, SIZE_COLUMNS, owner_of
from fieldmark.analysis.classifiers import SHIPPED
from fieldmark.analysis.dump import DumpAnalysis
from fieldmark.analysis.hashtags import FORECAST_COLUMNS, HOUR, Series
from fieldmark.diffusion import Cascade
from fieldmark.output.rows import Cell

# Limits that keep the page small enough for a browser. The tables beside it hold everything.
MAX_ACCOUNTS, MAX_CASCADES, MAX_HASHTAGS = 150_000, 20_000, 12
CASCADES_PER_ACCOUNT, POINTS_PER_CURVE = 20, 24
RESULTS = ("screen_name", "role", "role_brand", "role_female", "role_male", "bot_bot")
SUMMARY_FIELDS = ("id", "name", "bio", "followers", "following", "posts", "post", "hashtags")
FITTED = ("cascades", "viral_score", "supercritical")


def contents(analysis: DumpAnalysis) -> dict[str, Any]:
    shown = shown_accounts(analysis)
    accounts = [analysis.accounts[row] for row in shown]
    columns: dict[str, Sequence[Any]] = {
        name: [getattr(account, name) for account in accounts] for name in SUMMARY_FIELDS
    }
    for name in RESULTS:
        whole = analysis.column(name)
        columns[name] = [rounded_cell(whole[row]) for row in shown]
    for model in SHIPPED:
        reasons = analysis.reasons(model)
        columns[f"{model}_reason"] = [reasons[row] for row in shown]
    columns["influence"] = [
        rounded_cell(analysis.influence.get(account.id)) for account in accounts
    ]
    owners = [analysis.owners.get(account.id) for account in accounts]
    for name in FITTED:
        place = list(ACCOUNT_COLUMNS).index(name)
        columns[name] = [rounded_cell(row[place]) if row else None for row in owners]
    places = {account.id: place for place, account in enumerate(accounts)}
    spread = [cascade for cascade in analysis.cascades[:MAX_CASCADES] if len(cascade) > 1]
    joined: dict[str, list[int]] = defaultdict(list)
    for number, cascade in enumerate(spread):
        for user in dict.fromkeys(cascade.users):
            if len(joined[user]) < CASCADES_PER_ACCOUNT:
                joined[user].append(number)
    columns["joined"] = [joined.get(account.id, []) for account in accounts]
    return {
        "accounts": columns,
        "cascades": [
            cascade_entry(analysis, cascade, row) | {"owner": places.get(owner_of(cascade))}
            for cascade, row in zip(spread, analysis.cascade_rows, strict=False)
        ],
        "hashtags": list(
            map(hashtag_entry, analysis.hashtags[:MAX_HASHTAGS], analysis.hashtag_rows)
        ),
    }


def shown_accounts(analysis: DumpAnalysis) -> list[int]:
    """The most influential first."""

    def rank(row: int) -> tuple[float, int]:
        account = analysis.accounts[row]
        return -analysis.influence.get(account.id, 0), -(account.followers or 0)

    return sorted(range(len(analysis.accounts)), key=rank)[:MAX_ACCOUNTS]


def cascade_entry(analysis: DumpAnalysis, cascade: Cascade, row: Sequence[Cell]) -> dict[str, Any]:
    began, text = analysis.collector.origin(cascade)
    events = np.unique(np.linspace(0, len(cascade) - 1, POINTS_PER_CURVE).astype(int))
    cells = dict(zip(SIZE_COLUMNS, row, strict=True))
    return {name: cells[name] for name in ("observed_size", "predicted_size", "low", "high")} | {
        "text": text,
        "times": [round(began + lag) for lag in cascade.times[events].tolist()],
        "sizes": (events + 1).tolist(),
    }


def hashtag_entry(series: Series, row: Sequence[Cell]) -> dict[str, Any]:
    """Only the hours with posts and those beside them, since a dump may span years."""
    counts = {start: figures["tweets"] for start, figures in series.hours.rows.items()}
    near = {start + step for start in counts for step in (-HOUR, 0, HOUR)} | {series.last}
    hours = sorted(start for start in near if series.began <= start <= series.last)
    return dict(zip([*FORECAST_COLUMNS, "total"], row, strict=True)) | {
        "times": hours,
        "counts": [counts.get(start, 0) for start in hours],
        "next": series.last + HOUR,
    }


def rounded_cell(cell: Cell) -> Cell:
    return round(cell, 3) if isinstance(cell, float) else cell
