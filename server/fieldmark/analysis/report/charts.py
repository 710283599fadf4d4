"""The report's main charts, as SVG and PNG files for a paper."""

import io
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from fieldmark.analysis.report import wording
from fieldmark.analysis.report.chart_fonts import make_legible
from fieldmark.analysis.report.dump import DumpAnalysis
from fieldmark.analysis.report.wording import MEASURES, shown_classes
from fieldmark.analysis.shares.estimates import OTHER_PRONOUNS
from fieldmark.analysis.shares.populations import RESHARED_ACCOUNTS
from fieldmark.analysis.shares.score_shares import Share
from fieldmark.analysis.spread.hashtags import NO_FORECAST, QUIET_TAIL, Series
from fieldmark.output.rows import printable
from fieldmark.readers.observations.groups import DAY, HASHTAG
from fieldmark.readers.observations.spacing import HOUR

WIDTH, ROW_HEIGHT, DOTS_PER_INCH = 6.5, 0.24, 300  # Inches: a page's text is as wide.
GROUPS_DRAWN, ACCOUNTS_DRAWN, HASHTAGS_DRAWN, PANELS_DRAWN, MAX_LABEL = 12, 20, 5, 5, 32
MIN_POSTS_DRAWN, SHARE_DRAWN = 10, 0.98
MAX_HOURS_DRAWN = 14 * 24  # A longer time is drawn by the day.
# Okabe and Ito's, as on the page.
COLOURS = {"brand": "#e69f00", "female": "#009e73", "male": "#0072b2", "bot": "#d55e00"}
COLOURS |= {"other_pronouns": "#cc79a7", "own": "#1d5a4c", "not_in_dump": "#56646a"}
NO_COLOUR, LINE_COLOURS = "#b9c2c4", ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7")
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # Users' text stays text.
    "svg.fonttype": "none",
    "svg.hashsalt": "fieldmark",  # So that the same data gives the same file.
}


def shares_chart(analysis: DumpAnalysis) -> Figure | None:
    classes, shares = shown_classes(analysis.figures), analysis.figures
    panels = {
        title: [shares[each.model].share(each.label, measure) for each in classes]
        for measure in ("accounts", "posts", RESHARED_ACCOUNTS, "reshares_received")
        for title in [MEASURES[measure].replace(" that are ", ",\n")]
    }
    colours = [[COLOURS[each.colour] for each in classes]] * len(panels)
    return interval_chart([label(each.title) for each in classes], panels, colours, "Share")


def groups_chart(analysis: DumpAnalysis) -> Figure | None:
    """The largest groups of the first grouping: the user's column, if there is one."""
    by = analysis.groups[0].by if analysis.groups else ""
    groups = [each for each in analysis.groups if each.by == by][:GROUPS_DRAWN]
    groups = sorted(groups, key=lambda each: each.name) if by == DAY else groups
    classes = [each for each in shown_classes(analysis.shares) if each.label != OTHER_PRONOUNS]
    names = [f"{'#' * (by == HASHTAG)}{label(each.name)} ({each.accounts:,})" for each in groups]
    panels = {
        label(each.title): [g.shares[each.model].share(each.label, "accounts") for g in groups]
        for each in classes[:PANELS_DRAWN]
    }
    colours = [[COLOURS[each.colour]] * len(groups) for each in classes[:PANELS_DRAWN]]
    return interval_chart(names, panels, colours, f"Share of the accounts by {label(by)}")


def interval_chart(
    rows: Sequence[str],
    panels: dict[str, list[Share | None]],
    colours: Sequence[Sequence[str]],
    subject: str,
) -> Figure | None:
    """Draw a panel of dots with their intervals for each title that has any figure."""
    drawn = [(*panel, own) for panel, own in zip(panels.items(), colours, strict=True)]
    if not (drawn := [each for each in drawn if any(each[1])]):
        return None
    figure = new_figure(len(rows))
    top = max(share.high for _, shares, _ in drawn for share in shares if share)
    every_axes = figure.subplots(1, len(drawn), squeeze=False)[0]
    for axes, (title, shares, own) in zip(every_axes, drawn, strict=True):
        known = [(row, *share) for row, share in enumerate(shares) if share]
        places, estimates, lows, highs = np.transpose(known)
        shown = [colour for colour, share in zip(own, shares, strict=True) if share]
        axes.hlines(places, lows, highs, shown, linewidth=2.5, alpha=0.5)
        axes.scatter(estimates, places, 16, shown, zorder=3, clip_on=False)
        for row in (row for row, share in enumerate(shares) if not share):
            axes.text(0, row, " no figure", color=COLOURS["not_in_dump"], va="center", size=6)
        axes.set(title=title, xlim=(0, min(max(1.05 * top, 0.1), 1)))
        axes.xaxis.set(major_formatter=PercentFormatter(1, 0), major_locator=MaxNLocator(3))
        name_rows(axes, rows if axes is every_axes[0] else (), len(rows))
    figure.supxlabel(f"{subject}, with 95% intervals", fontsize=8)
    return figure


def reshares_chart(analysis: DumpAnalysis) -> Figure | None:
    counts = analysis.reshares_by_class.get("role")
    if not counts or 2 * counts.total() < analysis.network.made.total():  # Most name no author.
        return None
    resharers, authors = wording.reshare_classes(counts)
    table = np.array([[counts[own, author] for author in authors] for own in resharers])
    shares, figure = table / table.sum(axis=1, keepdims=True), new_figure(len(resharers) + 1)
    axes = figure.subplots()
    for author, widths, ends in zip(authors, shares.T, shares.cumsum(axis=1).T, strict=True):
        title, colour = label(wording.title_of("role", author)), COLOURS.get(author, NO_COLOUR)
        axes.barh(range(len(resharers)), widths, left=ends - widths, color=colour, label=title)
    titles = (label(wording.title_of("role", each)) for each in resharers)
    names = [f"{title} ({made:,})" for title, made in zip(titles, table.sum(axis=1), strict=True)]
    name_rows(axes, names, len(names))
    axes.set(xlim=(0, 1), xlabel="Share of its reshares, by the author's label", ylabel="Resharer")
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(loc="outside upper center", ncols=len(authors))
    return figure


def influence_chart(analysis: DumpAnalysis) -> Figure | None:
    if not (ranked := analysis.most_influential(ACCOUNTS_DRAWN)) or analysis.share_placed < 0.5:
        return None
    figure, classes = new_figure(len(ranked)), analysis.classes_of_ranked(ranked)
    axes, colours = figure.subplots(), {each: COLOURS.get(each, NO_COLOUR) for each in classes}
    totals = [each.reach.total for each in ranked]
    axes.barh(range(len(ranked)), totals, color=[colours[each] for each in classes])
    name_rows(axes, [label(each.name) for each in ranked], len(ranked))
    axes.set_xlabel("Total influence: its posts, and those that descend from them")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    keys = [Patch(color=c, label=label(wording.title_of("role", n))) for n, c in colours.items()]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys))
    return figure


def hashtags_chart(analysis: DumpAnalysis) -> Figure | None:
    """The busiest hashtags over time. Where the collection has gaps, no line joins the counts."""
    series = analysis.hashtags[:HASHTAGS_DRAWN]
    if not series or series[0].total < MIN_POSTS_DRAWN:
        return None
    zone, first, note = analysis.settings.zone or UTC, series[0].began, series[0].note
    last = last_hour_drawn(series)
    is_hourly = last - first <= MAX_HOURS_DRAWN * HOUR and note != "dates_only"
    step = timedelta(hours=1) if is_hourly else timedelta(days=1)

    def bin_of(time: float) -> datetime:
        moment = datetime.fromtimestamp(time, UTC if is_hourly else zone)
        return moment if is_hourly else moment.replace(hour=0)

    figure, ends = new_figure(8), (bin_of(min(first, last)), bin_of(last))
    axes = figure.subplots()
    for each, colour in zip(series, LINE_COLOURS, strict=False):
        counts = Counter[datetime]()
        for start, row in each.hours.rows.items():
            counts[bin_of(start)] += int(row["tweets"])
        near = {*ends, *(time + step * by for time in counts for by in (-1, 0, 1))}
        times = sorted(
            t for t in (counts if note in NO_FORECAST else near) if ends[0] <= t <= ends[1]
        )
        look, name = "." if note in NO_FORECAST else "-", f"#{label(each.hours.name)}"
        heights = [
            counts[t] or (np.nan if is_hourly and each.was_missed(t.timestamp()) else 0)
            for t in times
        ]
        axes.plot(date2num(times), heights, look, color=colour, lw=1, label=name)
    locator = AutoDateLocator(zone, maxticks=8)
    axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, zone))
    axes.set(ylabel=f"Posts per {'hour' if is_hourly else 'day'}", xlabel=str(zone), ylim=0)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def last_hour_drawn(series: Sequence[Series]) -> float:
    """The last whole hour, or where activity ended if only stragglers follow it."""
    rows = sorted(
        (start, row["tweets"]) for each in series for start, row in each.hours.rows.items()
    )
    starts, counts = np.transpose(rows)
    if series[0].note == QUIET_TAIL:
        return float(starts[counts.cumsum().searchsorted(SHARE_DRAWN * counts.sum())])
    return float(starts[-1]) if series[0].note in NO_FORECAST else series[0].last


def label(text: str) -> str:
    """A user's text on one line, and short enough to leave room for the plot."""
    return printable(text if len(text) <= MAX_LABEL else f"{text[: MAX_LABEL - 1]}…")


def new_figure(rows: int) -> Figure:
    return Figure((WIDTH, 1 + ROW_HEIGHT * rows), layout="constrained")


def name_rows(axes: Axes, names: Sequence[str], count: int) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(count - 0.4, -0.6), axisbelow=True)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="#ecede8")


CHARTS: dict[str, Callable[[DumpAnalysis], Figure | None]] = {
    "shares": shares_chart,
    "groups": groups_chart,
    "reshares": reshares_chart,
    "influence": influence_chart,
    "hashtags": hashtags_chart,
}
FILE_NAMES = [f"charts/{name}.{ending}" for name in CHARTS for ending in ("svg", "png")]


def draw_charts(analysis: DumpAnalysis) -> dict[str, bytes]:
    """The files of the charts that this dump has data for, by name."""
    files = {}
    # The viewer's fonts draw an SVG, so it does not matter if those here lack a letter.
    with (
        style.context(["default", STYLE]),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        for name, chart in CHARTS.items():
            if figure := chart(analysis):
                files[f"charts/{name}.svg"] = saved(figure, format="svg", metadata={"Date": None})
                if not make_legible(figure):
                    figure.set_layout_engine(None)  # It is laid out already, and that is slow.
                files[f"charts/{name}.png"] = saved(figure, format="png", dpi=DOTS_PER_INCH)
    return files


def saved(figure: Figure, **options: Any) -> bytes:
    figure.savefig(file := io.BytesIO(), **options)
    return file.getvalue()
