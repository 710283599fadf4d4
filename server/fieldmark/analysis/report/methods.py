"""A paragraph for a paper's methods section, and the works that it cites."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from fieldmark.analysis.report.dump import DumpAnalysis
from fieldmark.analysis.report.provenance import Provenance
from fieldmark.analysis.report.wording import counted, listed, unplaced_sentence
from fieldmark.analysis.shares.estimates import OTHER_PRONOUNS, UNANSWERED
from fieldmark.analysis.shares.groups import GroupShares, compared
from fieldmark.analysis.shares.sample import OWN
from fieldmark.analysis.spread.cascades import ACCOUNT_COLUMNS, basis_of
from fieldmark.analysis.spread.hashtags import NO_FORECAST
from fieldmark.diffusion.sampled import known_size
from fieldmark.diffusion.size import is_final

TITLE = "Methods, written by Fieldmark"
BRANCHING_FACTOR = list(ACCOUNT_COLUMNS).index("branching_factor")
# By the form in which the paragraph cites each.
WORKS = {
    "Angelopoulos et al., 2023": "Angelopoulos, A. N., Bates, S., Fannjiang, C., Jordan, M. I., & "
    "Zrnic, T. (2023). Prediction-powered inference. Science, 382(6671), 669–674.",
    "Angelopoulos, Duchi & Zrnic, 2023": "Angelopoulos, A. N., Duchi, J. C., & Zrnic, T. (2023). "
    "PPI++: Efficient prediction-powered inference. arXiv:2311.01453.",
    "Kong et al., 2021": "Kong, Q., Ram, R., & Rizoiu, M.-A. (2021). Evently: Modeling and "
    "analyzing reshare cascades with Hawkes processes. Proceedings of WSDM, 1097–1100.",
    "Rizoiu et al., 2018": "Rizoiu, M.-A., Graham, T., Zhang, R., Zhang, Y., Ackland, R., & "
    "Xie, L. (2018). #DebateNight: The role and influence of socialbots on Twitter during the 1st "
    "2016 U.S. presidential debate. Proceedings of ICWSM, 12(1).",
    "Saerens et al., 2002": "Saerens, M., Latinne, P., & Decaestecker, C. (2002). Adjusting the "
    "outputs of a classifier to new a priori probabilities: A simple procedure. Neural "
    "Computation, 14(1), 21–41.",
    "Zhao et al., 2015": "Zhao, Q., Erdogdu, M. A., He, H. Y., Rajaraman, A., & Leskovec, J. "
    "(2015). SEISMIC: A self-exciting point process model for predicting tweet popularity. "
    "Proceedings of KDD, 1513–1522.",
    "Zou & Donner, 2008": "Zou, G. Y., & Donner, A. (2008). Construction of confidence limits "
    "about effect measures: A general approach. Statistics in Medicine, 27(10), 1693–1702.",
}


class Methods(NamedTuple):
    paragraph: str
    references: list[str]

    def __str__(self) -> str:
        return "\n\n".join([TITLE, self.paragraph, "References", *self.references]) + "\n"


def methods_of(analysis: DumpAnalysis, made: Provenance) -> Methods:
    """Write the paragraph, from only what was done to this dump, and list what it cites."""
    parts = (data_sentences, share_sentences, spread_sentences)
    paragraph = " ".join(sentence for part in parts for sentence in part(analysis, made))
    software = (
        f"The Fieldmark authors. Fieldmark (Version {made['fieldmark']}) [Computer software]."
    )
    cited = [work for short, work in WORKS.items() if short in paragraph]
    return Methods(paragraph, sorted([software, *cited]))


def data_sentences(analysis: DumpAnalysis, made: Provenance) -> Iterator[str]:
    days = dict.fromkeys(time[:10] for time in made["period"] or ())
    dated = f", dated {' to '.join(days)} (UTC)," if days else ""
    posts = f" and {counted(made['posts'], 'post')}{dated}" if made["posts"] else ""
    accounts = counted(made["accounts"], "account")
    yield f"We analysed {accounts}{posts} with Fieldmark {made['fieldmark']}."
    if (zone := made["options"].get("timezone")) and made["period"]:
        yield f"Days and hours were those of {zone}."
    if reshared := made["only_reshared"]:
        treated = "were left out of" if analysis.population == OWN else "are included in"
        yield (
            f"Posts that came only inside others' reshares, and the {counted(reshared, 'account')} "
            f"that had no other, {treated} the shares of accounts and posts."
        )
    if made["cut_off"] or made["failures"]:
        yield "Part of the input was cut off or could not be read."
    if files := len(made["passed_over"]):
        yield f"We found nothing to read in {files:,} of the input's files and sheets."
    if skipped := made["records_skipped"]:
        yield f"We skipped {counted(skipped, 'record')} that could not be read."
    for name, model in analysis.models.items():
        counts = made["answers"][name]
        unanswered = sum(counts[reason] for reason in UNANSWERED)
        rest = f", and gave no answer for {unanswered:,}" if unanswered else ""
        own_name = analysis.settings.role if name == "role" else name
        yield (
            f'The model "{own_name}" (version {model.version}) classified accounts as '
            f"{listed(model.labels, 'or')}{rest}."
        )
    yield "The models infer how an account presents, and only two genders."
    if any(counts["stated"] or counts[OTHER_PRONOUNS] for counts in made["answers"].values()):
        yield "Where an account stated its pronouns or its automation, that took precedence."


def share_sentences(analysis: DumpAnalysis, made: Provenance) -> Iterator[str]:
    corrected = {name: own for name, own in analysis.shares.items() if own.is_from_labels}
    for name, own in corrected.items():
        yield (
            f'We corrected the shares for "{name}" with labels for a simple random sample of '
            f"{own.labelled:,} accounts, by prediction-powered inference with 95% intervals "
            "(Angelopoulos et al., 2023; Angelopoulos, Duchi & Zrnic, 2023)."
        )
        if count := max(own.open_labels.values(), default=0):
            yield f"The intervals allow any class for the {count:,} that were left open."
    every = [*analysis.populations.values(), *(group.shares for group in analysis.groups)]
    if any(shares.is_from_scores for by_model in every for shares in by_model.values()):
        other = "Other shares" if corrected else "Class shares"
        yield (
            f"{other} were estimated from the models' probabilities by damped expectation "
            "maximisation (after Saerens et al., 2002). Their 95% intervals allow for chance, for "
            "the bias measured on data sets left out of training, and for unanswered accounts. "
            "They describe these data, not the network at large."
        )
    if any(has_difference(*pair) for pair in compared(analysis.groups)):
        yield "Intervals for differences between groups combine those of each (Zou & Donner, 2008)."


def has_difference(one: GroupShares, other: GroupShares) -> bool:
    return any(own.has_figure and other.shares[name].has_figure for name, own in one.shares.items())


def spread_sentences(analysis: DumpAnalysis, made: Provenance) -> Iterator[str]:
    if (reshares := made["reshares"])["is_sample"]:
        yield (
            f"The data hold {reshares['in_cascades']:,} of the {reshares['stated']:,} reshares "
            "that they state, so counts of posts and reshares describe the sample."
        )
    yield from filter(None, [unplaced_sentence(made)])
    if made["network"]["edges"]:
        yield "Reshares between classes were counted by each account's likeliest label."
    if analysis.has_spread:
        stated = (
            ", with a sampled cascade credited to its author at its stated size"
            * reshares["is_sample"]
        )
        model = " (Rizoiu et al., 2018)" * bool(reshares["in_cascades"])
        yield (
            "An account's total influence is the number of posts that are its own or are expected "
            f"to descend from them{model}{stated}."
        )
    if any(row[BRANCHING_FACTOR] is not None for row in analysis.owners.values()):
        yield "Marked Hawkes processes were fitted to accounts' cascades (Kong et al., 2021)."
    yield from size_sentences(analysis, made)
    if any(series.note not in NO_FORECAST for series in analysis.hashtags):
        yield "Hashtags' next hours were forecast from their hourly counts, with 80% intervals."


def size_sentences(analysis: DumpAnalysis, made: Provenance) -> Iterator[str]:
    if not analysis.has_spread:
        return
    reshared = takewhile(lambda each: known_size(each) > 1, analysis.cascades)
    growing = {basis_of(each) for each in reshared if not is_final(each)}
    if time := made["options"].get("counted_at"):
        yield f"Counts of reshares were taken at {time[:10]} {time[11:16]} (UTC)."
    if any(basis_of(each) == "undated_count" for each in analysis.cascades):
        yield "No growth was predicted from counts of reshares whose age is unknown."
    if "stated_counts" in growing:
        yield (
            "Final sizes of sampled cascades were predicted from the stated counts, with 80% "
            "intervals, by boosted trees trained on thinned cascades."
        )
    if "events" in growing:
        yield (
            "Final sizes of complete cascades were predicted, with 80% intervals, by boosted trees "
            "over features from SEISMIC (Zhao et al., 2015) and marked Hawkes processes "
            "(Kong et al., 2021)."
        )
