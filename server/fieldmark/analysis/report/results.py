"""A paragraph for a paper's results section, with the report's main figures and intervals."""

from collections.abc import Iterator
from itertools import groupby

from fieldmark.analysis.report.dump import DumpAnalysis
from fieldmark.analysis.report.provenance import Provenance
from fieldmark.analysis.report.wording import (
    PLURALS,
    ShownClass,
    counted,
    listed,
    percent,
    percent_range,
    shown_classes,
    unplaced_sentence,
)
from fieldmark.analysis.shares.estimates import BLANK_REASONS, ModelShares
from fieldmark.analysis.shares.populations import RESHARED_ACCOUNTS
from fieldmark.analysis.shares.sample import OWN
from fieldmark.diffusion.sampled import known_size

TITLE = "Results, written by Fieldmark"
ACCOUNTS_NAMED = HASHTAGS_NAMED = 3
GROUPS_NAMED = 2


def results_of(analysis: DumpAnalysis, made: Provenance) -> str:
    parts = (data_sentences, share_sentences, group_sentences, spread_sentences)
    return " ".join(sentence for part in parts for sentence in part(analysis, made))


def data_sentences(analysis: DumpAnalysis, made: Provenance) -> Iterator[str]:
    posts = f" and {counted(made['posts'], 'post')}" * bool(made["posts"])
    reshares = f", including {counted(n, 'reshare')}" if (n := made["reshares"]["all"]) else ""
    part = "part of the data that could be read" if made["cut_off"] or made["failures"] else "data"
    yield f"The {part} held {counted(made['accounts'], 'account')}{posts}{reshares}."


def share_sentences(analysis: DumpAnalysis, made: Provenance) -> Iterator[str]:
    shares, reshared = analysis.figures, made["only_reshared"]
    if any(own.has_figure for own in shares.values()):
        yield "Shares are estimates, with 95% intervals in brackets."
    yield from class_sentence(shares, "accounts", "Of the accounts", "made up")
    for reason, names in blank_classes(shares).items():
        classes, because = listed(names, "and"), BLANK_REASONS[reason]
        yield f"No share of the accounts is given for {classes}, as {because}."
    yield from class_sentence(shares, "posts", "Of the posts", "published")
    if reshared:
        which = "Besides these" if analysis.population == OWN else "In all"
        yield f"{which}, {counted(reshared, 'account')} appeared only through others' reshares."
        yield from class_sentence(shares, RESHARED_ACCOUNTS, "Of those", "made up")
    yield from class_sentence(
        shares, "reshares_received", "Of the reshares in the data", "received"
    )


def class_sentence(
    shares: dict[str, ModelShares], measure: str, whole: str, verb: str
) -> Iterator[str]:
    """The classes' shares of one measure, if any has a figure."""
    clauses: dict[str, list[str]] = {}  # By model, since only one model's classes add up.
    blank = []
    for each in shown_classes(shares):
        if share := shares[each.model].share(each.label, measure):
            span = "counted" if share.low == share.high else percent_range(share)
            parts = clauses.setdefault(each.model, [])
            subject = plural_of(each) if parts else f"{plural_of(each)} {verb}"
            parts.append(f"{subject} {percent(share.estimate)} ({span})")
        elif measure in shares[each.model].figures[each.label] and measure != "accounts":
            blank.append(plural_of(each))
    if clauses:
        said = [listed(parts, "and") for parts in clauses.values()]
        said += [f"there is no figure for {listed(blank, 'or')}"] if blank else []
        yield f"{whole}, {'; '.join(said)}."


def blank_classes(shares: dict[str, ModelShares]) -> dict[str, list[str]]:
    """The classes that have no share of the accounts, by the reason."""
    blank: dict[str, list[str]] = {}
    for each in shown_classes(shares):
        figure = shares[each.model].figures[each.label].get("accounts")
        if figure and figure.reason:
            blank.setdefault(figure.reason, []).append(plural_of(each))
    return blank


def plural_of(shown: ShownClass) -> str:
    return f'accounts of class "{shown.title}"' if shown.colour == "own" else PLURALS[shown.label]


def group_sentences(analysis: DumpAnalysis, made: Provenance) -> Iterator[str]:
    """The largest groups of each column that the user asked for, whatever they show."""
    for by, groups in groupby(analysis.groups, lambda group: group.by):
        for group in list(groups)[:GROUPS_NAMED] if by in made["options"].get("by", ()) else ():
            whole = f'Of the {counted(group.accounts, "account")} with {by} "{group.name}"'
            yield from class_sentence(group.shares, "accounts", whole, "made up")


def spread_sentences(analysis: DumpAnalysis, made: Provenance) -> Iterator[str]:
    yield from filter(None, [unplaced_sentence(made)])
    if analysis.share_placed >= 0.5:
        yield from cascade_sentences(analysis)
    posts = analysis.hashtag_posts
    busiest = (each.hours.name for each in analysis.hashtags[:HASHTAGS_NAMED])
    if uses := [f"#{name} ({posts[name]:,} posts)" for name in busiest if posts[name] > 1]:
        yield f"The most used hashtag{'s were' if uses[1:] else ' was'} {listed(uses, 'and')}."


def cascade_sentences(analysis: DumpAnalysis) -> Iterator[str]:
    if ranked := analysis.most_influential(ACCOUNTS_NAMED):
        totals = [f"{each.name} ({each.reach.total:,.0f})" for each in ranked]
        yield f"Total influence was highest for {listed(totals, 'and')}."
    if analysis.has_spread:
        size = known_size(largest := analysis.cascades[0])
        held = f", with {len(largest) - 1:,} in the data" * (size > len(largest))
        yield f"The most reshared post had {counted(round(size) - 1, 'reshare')}{held}."
