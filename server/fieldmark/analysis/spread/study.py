"""The regression study of hashtags: which of an hour's figures predict the next hour."""

import base64
import io
import json
import warnings
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import IO, Any

import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from statsmodels.regression.linear_model import OLS

from fieldmark.analysis.spread.cascade_plot import BLUE
from fieldmark.analysis.spread.hashtags import FIGURES, Series
from fieldmark.common.errors import FieldmarkError
from fieldmark.diffusion.cascade import Floats, finite
from fieldmark.readers.observations.diffusion_tables import EXTRA_COUNTS
from fieldmark.readers.observations.spacing import HOUR

Hours = dict[str, Floats]  # A table with a row for each hour, by column.
Findings = dict[str, Any]  # As study.json and the page's template have them.

STUDY_FILES = ("study.html", "study.json")
FOLDS = 10
MAX_HOURS = 10 * 366 * 24
FEATURES = (*FIGURES, "hour_of_day")


def write_study(
    page: IO[str], figures: IO[str], series: Sequence[Series], splits: Sequence[datetime]
) -> None:
    """Write each hashtag's study, and the errors of one regression over all, as HTML and JSON."""
    tables, sections = list(map(hours_of, series)), []
    for each, hours in zip(series, tables, strict=True):
        found = study(each.hours.name, hours, splits)
        best = found["rich"] or found["basic"]
        scatter = best and embedded(scatter_figure(paired(hours), best))
        sections.append((found, embedded(hourly_figure(each, hours)), scatter))
    pairs = list(map(paired, tables))
    shared = set.intersection(*map(set, pairs))
    joined = {name: np.concatenate([own[name] for own in pairs]) for name in shared}
    pooled = list(period_errors(joined, splits))
    templates = Environment(loader=PackageLoader("fieldmark.analysis.spread", "."), autoescape=True)
    page.write(templates.get_template("study.html").render(sections=sections, pooled=pooled))
    json.dump({"hashtags": [found for found, *_ in sections], "pooled": pooled}, figures, indent=2)


def hours_of(series: Series) -> Hours:
    """Each hour's start and hour of the day, from the hashtag's first, with its known figures."""
    name, first = series.hours.name, max(min(series.hours.rows), series.began)
    length = max(round((series.last - first) / HOUR) + 1, 1)
    if length > MAX_HOURS:
        raise FieldmarkError(f"{name} spans over ten years; is one of its dates wrong?")
    starts = series.last - HOUR * np.arange(length - 1, -1, -1.0)
    of_day = [datetime.fromtimestamp(start, series.hours.zone or UTC).hour for start in starts]
    present = {figure for row in series.hours.rows.values() for figure in row}
    columns = {figure: series.column(figure, length) for figure in FIGURES if figure in present}
    return columns | {"start": starts, "hour_of_day": np.array(of_day, dtype=np.float64)}


def paired(hours: Hours) -> Hours:
    """Each hour but the last, with the tweets of the hour after it and when that one starts."""
    following = {"next_tweets": hours["tweets"][1:], "next_start": hours["start"][1:]}
    return {name: values[:-1] for name, values in hours.items()} | following


def features_of(pairs: Hours, is_rich: bool = False) -> list[str]:
    return [name for name in FEATURES if name in pairs and (is_rich or name not in EXTRA_COUNTS)]


def design_matrix(pairs: Hours, names: Sequence[str]) -> tuple[Floats, Floats]:
    """The design matrix, with a constant and columns scaled to at most 1, and the scales."""
    table = np.column_stack([np.ones(len(pairs["tweets"])), *(pairs[name] for name in names)])
    scales = np.maximum(table.max(axis=0, initial=0), 1)
    return table / scales, scales


def study(hashtag: str, hours: Hours, splits: Sequence[datetime]) -> Findings:
    pairs, tweets = paired(hours), hours["tweets"]
    basic, rich = features_of(pairs), features_of(pairs, is_rich=True)

    def per_tweet(name: str) -> float | None:
        return float(hours[name].sum() / tweets.sum()) if name in hours and tweets.any() else None

    return {
        "hashtag": hashtag,
        "hours": len(tweets),
        "tweets_per_hour": float(tweets.mean()),
        "followers_per_tweet": per_tweet("followers_sum"),
        "retweets_per_tweet": per_tweet("retweets"),
        "basic": regress(pairs, basic),
        "rich": regress(pairs, rich) if rich != basic else None,
        "errors": list(period_errors(pairs, splits)),
    }


def regress(pairs: Hours, names: Sequence[str]) -> Findings | None:
    """Regress the next hour's tweets on the named features. None if there are too few hours."""
    design, scales = design_matrix(pairs, names)
    if len(design) <= design.shape[1]:
        return None
    with warnings.catch_warnings(action="ignore"):  # A column that never varies has no t.
        fitted = OLS(pairs["next_tweets"], design).fit()
        figures = np.column_stack([fitted.params / scales, fitted.tvalues, fitted.pvalues]).tolist()
        terms = [
            {"name": name, "coefficient": coefficient, "t": finite(t), "p": finite(p)}
            for name, (coefficient, t, p) in zip(["constant", *names], figures, strict=True)
        ]
        return {"r_squared": finite(float(fitted.rsquared)), "terms": terms}


def period_errors(pairs: Hours, splits: Sequence[datetime]) -> Iterator[Findings]:
    """Mean absolute errors in each period: of the basic regression, and of the last count."""
    design, _ = design_matrix(pairs, features_of(pairs))
    edges = [-np.inf, *(split.timestamp() for split in splits), np.inf]
    for name, (start, end) in zip(period_names(splits), pairwise(edges), strict=True):
        (rows,) = np.nonzero((start <= pairs["next_start"]) & (pairs["next_start"] < end))
        truth, regression, last_hour = pairs["next_tweets"][rows], None, None
        if len(rows) >= FOLDS:
            regression = float(np.abs(cross_validated(design[rows], truth) - truth).mean())
            last_hour = float(np.abs(pairs["tweets"][rows] - truth).mean())
        yield {"period": name, "hours": len(rows), "regression": regression, "last_hour": last_hour}


def cross_validated(design: Floats, truth: Floats) -> Floats:
    """Predict each row by least squares on the folds that it is not in."""
    folds = np.random.default_rng(0).permutation(len(truth)) % FOLDS
    predicted = np.empty(len(truth))
    for fold in range(FOLDS):
        held = folds == fold
        predicted[held] = design[held] @ np.linalg.lstsq(design[~held], truth[~held])[0]
    return predicted


def period_names(splits: Sequence[datetime]) -> list[str]:
    if not (times := [f"{split:%Y-%m-%d %H:%M}" for split in splits]):
        return ["all hours"]
    between = [f"{start} to {end}" for start, end in pairwise(times)]
    return [f"before {times[0]}", *between, f"from {times[-1]}"]


def hourly_figure(series: Series, hours: Hours) -> Figure:
    """Draw a hashtag's tweets in each hour."""
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    axes, times = figure.subplots(), hours["start"] / HOUR
    if zone := series.hours.zone:
        times = np.array([datetime.fromtimestamp(start, zone) for start in hours["start"]])
        axes.xaxis.set_major_locator(locator := AutoDateLocator(zone))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, zone))
    axes.fill_between(times, hours["tweets"], step="post", color=BLUE)
    axes.set(ylabel="Tweets per hour", ylim=(0, None))
    return figure


def scatter_figure(pairs: Hours, regression: Findings) -> Figure:
    """Draw the next hour's tweets against each of the three features with the largest t."""
    ranked = sorted(regression["terms"][1:], key=lambda term: -abs(term["t"] or 0))
    names = [term["name"] for term in ranked[:3]]
    figure = Figure(figsize=(9, 3), layout="constrained")
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        axes.plot(pairs[name], pairs["next_tweets"], ".", color=BLUE, alpha=0.4)
        scale = "linear" if name == "hour_of_day" else "symlog"
        axes.set(xlabel=name, xscale=scale, yscale="symlog")
    panels[0].set_ylabel("Tweets in the next hour")
    return figure


def embedded(figure: Figure) -> str:
    """The figure as a data URL."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
