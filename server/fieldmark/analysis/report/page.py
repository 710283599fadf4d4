"""Write the report as one HTML file, with its styles, scripts and data inside it."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import IO, Any
from xml.sax.saxutils import unescape

import numpy as np
from jinja2 import Environment, PackageLoader
from msgspec import json

from fieldmark.analysis.report import wording
from fieldmark.analysis.report.dump import DumpAnalysis
from fieldmark.analysis.report.methods import Methods
from fieldmark.analysis.report.provenance import Provenance
from fieldmark.analysis.report.wording import ShownClass, shown_classes
from fieldmark.analysis.shares.estimates import BLANK_REASONS
from fieldmark.analysis.shares.groups import GroupShares
from fieldmark.analysis.spread.cascades import ACCOUNT_COLUMNS, SIZE_COLUMNS, owner_of
from fieldmark.analysis.spread.forecasts import FORECAST_COLUMNS
from fieldmark.analysis.spread.hashtags import NO_FORECAST, QUIET_TAIL, Series
from fieldmark.common.unicode import repair_surrogates
from fieldmark.diffusion import Cascade
from fieldmark.diffusion.sampled import known_size
from fieldmark.output.rows import Cell
from fieldmark.readers.observations.spacing import HOUR

HERE = Path(__file__).parent
SCRIPTS = ("shared", "charts", "account", "explorer", "ranking", "groups", "spread", "copying")
HASHTAG_NOTES = {note: f"There is no forecast, since {why}." for note, why in NO_FORECAST.items()}
HASHTAG_NOTES[QUIET_TAIL] = (
    "The data ends long after its activity stopped, so the forecasts are of a quiet hour."
)
# Limits that keep the page small enough for a browser. The tables beside it hold everything.
MAX_ACCOUNTS, MAX_CASCADES, MAX_HASHTAGS, MAX_RANKED = 150_000, 20_000, 500, 200
# Once these are used, an account shows only its latest post, and a long post only its start.
MAX_POST_CHARACTERS, EXCERPT = 20_000_000, 280
CASCADES_PER_ACCOUNT, POINTS_PER_CURVE = 20, 24
SUMMARY_FIELDS = ("id", "screen_name", "name", "bio", "followers", "following", "posts", "hashtags")
CASCADE_FIELDS = ("observed_size", "stated_reshares", "predicted_size", "low", "high", "basis")
VIRAL_SCORE = list(ACCOUNT_COLUMNS).index("viral_score")


def plotting_library() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


def write_report(
    file: IO[bytes],
    analysis: DumpAnalysis,
    made: Provenance,
    methods: Methods,
    results: str,
    beside: Sequence[str],
) -> None:
    """Write the page. `beside` has the names of the files that it links to."""
    own_script = "".join((HERE / f"{name}.js").read_text("utf-8") for name in SCRIPTS)
    scripts = [plotting_library(), own_script]
    templates = Environment(loader=PackageLoader("fieldmark.analysis.report", "."), autoescape=True)
    classes = shown_classes(analysis.figures)
    data = script_data(analysis, classes)
    page = templates.get_template("report.html").render(
        made=made,
        methods=methods,
        results=results,
        beside=beside,
        wording=wording,
        shares=analysis.figures,
        classes=classes,
        blank_reasons=BLANK_REASONS,
        reshare_tables=[reshare_table(*each) for each in analysis.reshares_by_class.items()],
        hashtags=len(analysis.hashtags),
        hashtag_note=HASHTAG_NOTES.get(analysis.hashtags[0].note if analysis.hashtags else ""),
        has_forecasts=any(each.note not in NO_FORECAST for each in analysis.hashtags),
        has_undated_counts=any(each["basis"] == "undated_count" for each in data["cascades"]),
        accounts=len(analysis.accounts),
        accounts_shown=len(data["accounts"]["id"]),
        hashtags_shown=len(data["hashtags"]),
        styles="".join((HERE / name).read_text("utf-8") for name in ("theme.css", "report.css")),
        script_hashes=" ".join(map(csp_source, scripts)),
    )
    file.write(repair_surrogates(page).encode())  # An option or a file's name may hold any bytes.
    # As bytes, since the data is most of the page. No tag can start within it.
    file.write(b'<script id="data" type="application/json">')
    file.write(json.encode(data).replace(b"<", rb"\u003c"))
    file.write("".join(f"</script>\n<script>{script}" for script in scripts).encode())
    file.write(b"</script>\n</body>\n</html>\n")


def reshare_table(model: str, counts: Counter[tuple[str, str]]) -> dict[str, Any]:
    """Lay out reshare counts: a row for each class of resharer and for all, a column by author."""
    title, (resharers, authors) = partial(wording.title_of, model), wording.reshare_classes(counts)
    rows = [(title(own), [counts[own, author] for author in authors]) for own in resharers]
    totals = [sum(column) for column in zip(*(cells for _, cells in rows), strict=True)]
    name = wording.QUESTIONS.get(model, model)
    return {"name": name, "authors": list(map(title, authors)), "rows": [*rows, ("All", totals)]}


def csp_source(script: str) -> str:
    """The script's hash, as a Content-Security-Policy source."""
    digest = hashlib.sha256(script.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


class Texts:
    """The page's distinct posts, which its data refers to by their places."""

    def __init__(self) -> None:
        self.places: dict[str, int] = {}
        self.room = MAX_POST_CHARACTERS

    def place_of(self, text: str) -> int:
        if self.room <= 0 and len(text) > EXCERPT and text not in self.places:
            text = f"{text[: EXCERPT - 1]}…"
        self.room -= len(text) * (text not in self.places)
        return self.places.setdefault(text, len(self.places))


def script_data(analysis: DumpAnalysis, classes: Sequence[ShownClass]) -> dict[str, Any]:
    """The JSON data for the page's scripts."""
    shown, texts = shown_accounts(analysis), Texts()
    places = {row: place for place, row in enumerate(shown)}
    by_id = {analysis.accounts[row].id: place for row, place in reversed(places.items())}
    spread = [cascade for cascade in analysis.cascades[:MAX_CASCADES] if known_size(cascade) > 1]
    cascades = [
        cascade_entry(analysis, cascade, row, texts) | {"owner": by_id.get(owner_of(cascade))}
        for cascade, row in zip(spread, analysis.cascade_rows, strict=False)
    ]
    ranked = analysis.most_influential(MAX_RANKED)
    return {
        "accounts": account_columns(analysis, shown, spread, texts),
        "texts": list(map(shown_text, texts.places)),
        "models": [model_entry(analysis, name, shown) for name in analysis.models],
        "classes": [each._asdict() for each in classes],
        "groups": [group_entry(group, classes) for group in analysis.groups],
        "tagged": [
            (name, [places[row] for row in rows if row in places])
            for name, rows in analysis.hashtag_accounts.items()
        ],
        "ranking": [
            {"name": name, "row": None if row is None else places.get(row), "reach": reach}
            for name, row, reach in ranked
        ],
        "cascades": cascades,
        "hashtags": list(
            map(hashtag_entry, analysis.hashtags[:MAX_HASHTAGS], analysis.hashtag_rows)
        ),
    }


def shown_accounts(analysis: DumpAnalysis) -> list[int]:
    """The rows of the accounts that the page shows, the highest total influence first."""
    totals = [analysis.influence_of(each.id)[1] or 0 for each in analysis.accounts]
    received = [analysis.network.received[row] for row in range(len(totals))]
    followers = [each.followers or 0 for each in analysis.accounts]
    rows: list[int] = np.lexsort(-np.array([followers, received, totals]))[:MAX_ACCOUNTS].tolist()
    return rows


def account_columns(
    analysis: DumpAnalysis, shown: Sequence[int], cascades: Sequence[Cascade], texts: Texts
) -> dict[str, Sequence[Any]]:
    accounts = [analysis.accounts[row] for row in shown]
    columns: dict[str, Sequence[Any]] = {
        name: [getattr(account, name) for account in accounts] for name in SUMMARY_FIELDS
    }
    reach = [analysis.reach.get(each.id) for each in accounts]
    for name in ("total", "events", "originals", "reshares", "unseen"):
        columns[name] = [each and rounded_cell(getattr(each, name)) for each in reach]
    # The mean credits a resharer in a sampled cascade, as the total does not, and so would mislead.
    columns["mean"] = [
        rounded_cell(each.mean) if each and each.adds_up and not analysis.is_sample else None
        for each in reach
    ]
    owners = [analysis.owners.get(account.id) for account in accounts]
    columns["viral_score"] = [rounded_cell(row[VIRAL_SCORE]) if row else None for row in owners]
    columns["only_reshared"] = [+account.only_reshared for account in accounts]
    columns["made"] = [analysis.network.made[row] for row in shown]
    columns["received"] = [analysis.network.received[row] for row in shown]
    columns["recent"] = [
        [
            (time and round(time), texts.place_of(text), +is_reshare)
            for time, text, is_reshare in account.recent[: None if texts.room > 0 else 1]
        ]
        for account in accounts
    ]
    joined: dict[str, list[int]] = defaultdict(list)
    for number, cascade in enumerate(cascades):
        for user in dict.fromkeys(cascade.users if len(cascade) > 1 else ()):
            if len(joined[user]) < CASCADES_PER_ACCOUNT:
                joined[user].append(number)
    return columns | {"joined": [joined.get(account.id, []) for account in accounts]}


def model_entry(analysis: DumpAnalysis, name: str, shown: list[int]) -> dict[str, Any]:
    results, labels = analysis.results[name], analysis.labels[name]
    table = results.probabilities[shown].round(4).T
    columns = np.where(np.isnan(table), None, table).tolist()  # type: ignore[call-overload]
    return {
        "name": name,
        "label": [labels[row] for row in shown],
        "reason": results.reasons[shown].tolist(),
        "classes": list(zip(analysis.models[name].labels, columns, strict=True)),
    }


def group_entry(group: GroupShares, classes: Sequence[ShownClass]) -> dict[str, Any]:
    entry = group._asdict()
    del entry["shares"]
    for counted in ("accounts", "posts"):
        entry[f"of_{counted}"] = [figure_entry(group, each, counted) for each in classes]
    entry["is_widened"] = any(each.wider_than_scores for each in group.shares.values())
    entry["with_label"] = [group.shares[c.model].with_label.get(c.label) for c in classes]
    return entry


def figure_entry(group: GroupShares, shown: ShownClass, counted: str) -> Sequence[float] | str:
    """A share with its interval, or why there is none."""
    if not (figures := group.shares[shown.model].figures.get(shown.label)):
        return 0, 0, 0  # Nobody in it states other pronouns.
    if counted not in figures:
        return "it has no posts"
    share, reason = figures[counted]
    return BLANK_REASONS[reason] if reason else [round(float(each), 5) for each in share or ()]


def cascade_entry(
    analysis: DumpAnalysis, cascade: Cascade, row: Sequence[Cell], texts: Texts
) -> dict[str, Any]:
    began, text = analysis.collector.origin(cascade)
    last, points = len(cascade) - 1, min(len(cascade), POINTS_PER_CURVE)
    events = [last * point // max(points - 1, 1) for point in range(points)]
    cells = dict(zip(SIZE_COLUMNS, row, strict=True))
    return {name: cells[name] for name in CASCADE_FIELDS} | {
        "text": texts.place_of(text),
        "author": analysis.collector.handle_of(owner_of(cascade)),
        "times": [round(began + lag) for lag in cascade.times[events].tolist()],
        "sizes": [event + 1 for event in events],
    }


def hashtag_entry(series: Series, row: Sequence[Cell]) -> dict[str, Any]:
    """A hashtag's forecast and counts. Only hours near posts are given: a dump may span years."""
    counts = {start: figures["tweets"] for start, figures in series.hours.rows.items()}
    following = series.last + HOUR
    near = {start + step for start in counts for step in (-HOUR, 0, HOUR)} | {series.last}
    first = min(series.began, *counts)
    hours = sorted(start for start in near | {following} if first <= start <= following)
    cells = dict(zip([*FORECAST_COLUMNS, "total"], row, strict=True))
    return cells | {
        "times": hours,  # The last is the hour in which the data ends.
        "counts": [counts.get(start, None if series.was_missed(start) else 0) for start in hours],
    }


def shown_text(text: str) -> str:
    """Undo the entities that X writes for &, < and >."""
    return unescape(text) if "&" in text else text


def rounded_cell(cell: Cell) -> Cell:
    return round(cell, 3) if isinstance(cell, float) else cell
