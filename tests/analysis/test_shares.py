import csv

import numpy as np
import pytest
from invented_scores import LABELS, PRIOR, calibrated_model, scored, shifted_sets
from playwright.sync_api import expect
from pytest import approx
from support import EXAMPLES, run
from web_support import chromium_only

from fieldmark import api
from fieldmark.analysis.shares.estimates import ModelResults, SampleLabels, estimate_shares
from fieldmark.analysis.shares.prediction_powered import share_from_labels
from fieldmark.common.errors import FieldmarkError
from fieldmark.engine.classifier import Classifier
from fieldmark_client import Account, ModelInfo, Post, Result
from fieldmark_export.reference.shares import outcomes_by_mixture, summary
from fieldmark_export.share_calibration import (
    ShareCalibrator,
    fit_share_calibration,
    load_left_out,
)


@pytest.fixture
def model():
    return calibrated_model()


def bots_in(model, dump, sample=None, of="accounts"):
    results = ModelResults(dump.probabilities, dump.reasons)
    return estimate_shares(model, results, dump.posts, sample).figures["bot"][of]


def with_unanswered(dump, rows, reason="no_input"):
    dump.probabilities[rows], dump.reasons[rows] = np.nan, reason
    return dump


@pytest.mark.parametrize("share", [0.05, 0.6])
def test_shares_are_corrected_where_counting_labels_fails(share):
    """A weak model. Far more of the bots post a lot."""
    sets = [scored(f"set{seed}", 3000, 3000, 1.5, seed=seed) for seed in range(1, 13)]
    calibration = fit_share_calibration(LABELS, PRIOR, sets).model_dump()
    model = ModelInfo(labels=LABELS, share_calibration=calibration)
    dump = scored("dump", round(8000 * share), round(8000 * (1 - share)), 1.5)
    is_bot = dump.truths == "bot"
    busy = np.random.default_rng(1).random(8000) < np.where(is_bot, 0.7, 0.1)
    dump.posts[:] = np.where(busy, 20, 1)
    accounts, posts = (bots_in(model, dump, of=of).share for of in ("accounts", "posts"))
    assert accounts.low < share < accounts.high < accounts.low + 0.25
    assert posts.low < dump.posts[is_bot].sum() / dump.posts.sum() < posts.high < posts.low + 0.25
    if share > 0.5:
        assert abs(np.mean(dump.probabilities[:, 0] > 0.5) - share) > 0.3
        assert accounts.estimate == approx(share, abs=0.05)


def test_intervals_hold_on_sets_that_had_no_part_in_the_fit():
    sets = [*shifted_sets(-0.7, -0.7, -0.2, 0.2, 0.7, 0.7), scored("only bots", 300, 0)]
    mixtures = list(outcomes_by_mixture(dict(zip(LABELS, PRIOR, strict=True)), sets, 0))
    figures = {each.name: each.value for each in summary([o for *_, own in mixtures for o in own])}
    assert len(mixtures) == 7
    assert figures["dumps with no figure"] == 0
    assert figures["intervals that hold"] >= 0.9
    assert figures["median width"] < 0.3
    assert figures["error over that of counting labels"] < 1
    assert figures["intervals that hold, with labels"] >= 0.93
    assert figures["width over that of the labels alone"] < 0.7


def test_a_set_widens_the_allowance_only_if_it_is_in_the_fit(tmp_path):
    for each in shifted_sets(0, 0.2, -0.2, 4):
        each.save(tmp_path)
    calibrator = ShareCalibrator(LABELS, PRIOR, load_left_out(tmp_path))

    def width(calibration):
        model = ModelInfo(labels=LABELS, share_calibration=calibration.model_dump())
        _, low, high = bots_in(model, scored("dump", 600, 1400, 2.5)).share
        return high - low

    assert width(calibrator.fit()) > 2 * width(calibrator.fit(without=frozenset({"set3"})))
    with pytest.raises(FieldmarkError, match="2 left-out sets"):
        fit_share_calibration(LABELS, PRIOR, shifted_sets(0))


def test_scores_that_fit_no_mix_widen_the_interval_and_then_give_no_figure(model):
    def with_odd_scores(count):
        dump = scored("dump", 600, 1400, 2.5)
        odd = np.random.default_rng(0).permutation(2000)[:count]
        dump.probabilities[odd] = 0.2, 0.8
        return estimate_shares(model, ModelResults(dump.probabilities, dump.reasons), dump.posts)

    usual, some, all_odd = map(with_odd_scores, (0, 450, 2000))
    assert (usual.widened, some.widened, all_odd.widened) == (False, True, False)
    assert some.figures["bot"]["accounts"].share
    assert all_odd.figures["bot"] == {"accounts": (None, "unfamiliar_scores")}


def test_scores_more_confident_than_any_left_out_set_are_no_misfit(model):
    sure, usual = (bots_in(model, scored("dump", 600, 1400, each)).share for each in (8, 2.5))
    assert sure.estimate == approx(0.3, abs=0.005)
    assert sure.high - sure.low < usual.high - usual.low


def test_the_interval_allows_for_the_unanswered_being_all_of_one_class(model):
    share = bots_in(model, with_unanswered(scored("dump", 800, 1200, 8), slice(600))).share
    assert share.low < share.estimate == approx(200 / 1400, abs=0.01)
    assert 0.4 <= share.high < 0.45
    assert bots_in(model, with_unanswered(scored("dump", 800, 1200), slice(1001))).share is None


def test_declared_bots_are_counted_and_say_nothing_of_the_rest(model):
    dump = scored("dump", 1000, 1000, 2.5)
    dump.probabilities[:1000], dump.reasons[:1000] = (1, 0), "declared_bot"
    rest = bots_in(model, dump.take(np.arange(1000, 2000))).share
    assert bots_in(model, dump).share == approx([0.5 + each / 2 for each in rest])
    assert bots_in(ModelInfo(labels=LABELS), dump.take(np.arange(1000))).share == approx([1] * 3)


@pytest.mark.parametrize(
    ("share", "separation", "labelled", "total"),
    [
        (0.3, 3, 200, 5000),
        (0.3, 5, 200, 5000),  # Most samples have no error.
        (0.02, 3, 200, 5000),
        (0.3, 0.01, 200, 5000),
        (0.3, 3, 25, 5000),
        (0.3, 2, 200, 250),
    ],
)
def test_intervals_from_labels_hold_and_are_never_wider_than_labels_alone(
    share, separation, labelled, total
):
    dump = scored("dump", round(share * total), round((1 - share) * total), separation, shift=1)
    truths, scores, random = (
        (dump.truths == "bot") * 1.0,
        dump.probabilities[:, 0],
        np.random.default_rng(0),
    )
    posts = np.ceil(random.lognormal(truths, 1.5))
    for weights in (np.ones(total), posts):
        truth, held = np.average(truths, weights=weights), []
        for _ in range(400):
            rows = random.choice(total, labelled, replace=False)
            both, alone = (
                share_from_labels(truths[rows], rows, each, weights)
                for each in (scores, 0 * scores)
            )
            assert both.high - both.low <= alone.high - alone.low
            held.append(both.low <= truth <= both.high)
        assert np.mean(held) >= 0.93


def test_labels_alone_give_wilsons_interval_and_a_census_is_exact():
    truths, ones = (np.arange(10**6) % 10 == 0) * 1.0, np.ones(10**6)
    share = share_from_labels(truths[:100], np.arange(100), 0 * ones, ones)
    assert share == approx((0.1, 0.0552, 0.1744), abs=1e-4)
    assert share_from_labels(truths[:50], np.arange(50), ones[:50], ones[:50]) == approx([0.1] * 3)


def test_labels_cover_unanswered_accounts_and_unsure_ones_are_not_dropped():
    dump = with_unanswered(scored("dump", 800, 1200), slice(1500))
    rows = np.random.default_rng(0).permutation(2000)[:200]
    sure = [frozenset([truth]) for truth in dump.truths[rows]]
    # Half of the bots cannot be told.
    unsure = [frozenset(LABELS) if row < 400 else own for row, own in zip(rows, sure, strict=True)]
    model = ModelInfo(labels=LABELS)
    narrow, wide = (bots_in(model, dump, SampleLabels(rows, each)).share for each in (sure, unsure))
    assert narrow.low < 0.4 < narrow.high < narrow.low + 0.14
    assert wide.low < 0.2 < 0.4 < wide.high
    assert bots_in(model, dump, SampleLabels(rows, [frozenset(LABELS)] * 200)).share is None


ROLE_RESULTS = {
    "Stated": {"label": "female", "reason": "stated_pronouns"}
    | {"probabilities": {"brand": 0, "female": 1, "male": 0}},
    "Scored": {"label": "male", "probabilities": {"brand": 0.001, "female": 0.001, "male": 0.998}},
    "Other": {"reason": "other_pronouns"},
    "Foreign": {"reason": "unfamiliar_language"},
    "Empty": {"reason": "no_input"},
}


def report_on(folder, models, **counts):
    """`role` answers by the account's name. `bot` answers only for the scored."""

    def classify(accounts):
        for each in accounts:
            bot = {"label": "human", "probabilities": {"bot": 0.001, "human": 0.999}}
            bot = bot if each.name == "Scored" else {"reason": "no_input"}
            if each.name == "Broken":
                yield Result(id=each.id, error={"code": 13, "message": "it broke"})
            else:
                yield Result(id=each.id, predictions={"role": ROLE_RESULTS[each.name], "bot": bot})

    accounts = [
        Account(id=f"{name}{n}", name=name, posts=[Post(text="Hello")])
        for name, count in counts.items()
        for n in range(count)
    ]
    report = api.analyze(accounts, folder, classifier=Classifier(models, classify))
    with (folder / "shares.csv").open(newline="") as file:
        rows = {row["class"]: row for row in csv.DictReader(file) if row["of"] == "accounts"}
    return rows, "\n".join(report.summary)


@chromium_only
def test_every_output_says_what_went_unanswered_and_why(engine, page, tmp_path):
    models = [each.describe() for each in engine.select(())]
    counts = {"Stated": 40, "Scored": 40, "Other": 10, "Foreign": 6, "Empty": 3, "Broken": 1}
    rows, summary_text = report_on(tmp_path, models, **counts)
    shares = [
        float(rows[label]["share"]) for label in ("brand", "female", "male", "other_pronouns")
    ]
    assert shares == approx([0, 0.4, 0.5, 0.1], abs=0.002)
    assert (rows["female"]["low"], rows["other_pronouns"]["method"]) == ("0.4", "counted")
    assert list(rows["male"].values())[-9:-1] == ["100", "40", "40", "10", "3", "6", "1", "40"]
    assert list(rows["bot"].values())[:6] == ["bot", "accounts", "", "", "", "mostly_unanswered"]
    sentence = (
        "10 unanswered (3 with nothing to go on, 6 in an unfamiliar language or script, "
        "1 that could not be processed)"
    )
    assert sentence in summary_text
    assert "no figure for the share of bots or humans, because most went unanswered" in summary_text

    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#share-other_pronouns")).to_have_text("10%")
    expect(page.locator("#shares .bot")).to_contain_text("No figure")
    expect(page.locator("#bases")).to_contain_text(sentence)
    for name, why in [
        ("Stated", "Woman, as the account’s own pronouns say"),
        ("Other", "states other or mixed pronouns"),
        ("Foreign", "too little of this language"),
        ("Empty", "nothing to go on"),
        ("Broken", "could not be processed"),
    ]:
        page.get_by_role("searchbox").fill(name)
        page.keyboard.press("Enter")
        expect(page.locator("#account .reason").first).to_contain_text(why)


def test_a_model_with_no_calibration_gets_blank_figures(engine, tmp_path):
    models = [each.describe() for each in engine.select(())]
    for each in models:
        each.ClearField("share_calibration")
    rows, summary_text = report_on(tmp_path, models, Scored=30)
    assert {(row["share"], row["reason"]) for row in rows.values()} == {("", "no_calibration")}
    assert len(rows) == 5
    assert "no calibration" in summary_text


def test_a_server_gives_the_same_shares(server, tmp_path):
    run("analyze", EXAMPLES, "--out", tmp_path / "here")
    run("analyze", EXAMPLES, "--out", tmp_path / "there", "--server", server.address)
    here, there = ((tmp_path / each / "shares.csv").read_text() for each in ("here", "there"))
    assert here == there
    assert "brand,accounts,0." in here
