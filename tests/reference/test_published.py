"""Published and independently computed values that need the research data."""

import json
from functools import cache

import pytest
from pytest import approx
from support import run

from fieldmark import diffusion
from fieldmark.api import open_input
from fieldmark.api.spread import read_cascades


@pytest.fixture(scope="module")
def cascades(data):
    @cache
    def load(name):
        found, _ = read_cascades(open_input(data / "cascades" / name))
        return {cascade.id: cascade for cascade in found}

    return load


def test_mishras_fit(cascades):
    (cascade,) = cascades("mishra-example.csv").values()
    hawkes = diffusion.Hawkes("mPL", K=1, beta=1.015493, c=250.657531, theta=1.338108)
    assert (len(cascade), len(cascade.until(600))) == (219, 43)
    assert diffusion.negative_log_likelihood(hawkes, cascade.until(590)) == approx(147.871090)
    assert hawkes.expected_direct(cascade.until(600)) == approx(13.41345)
    assert diffusion.fit(cascade.until(600)).is_supercritical


@pytest.mark.parametrize(
    ("seconds", "infectiousness", "reshares"),
    [
        (600, 7.521789e-3, 262.9657),
        (1000, 3.954950e-3, 84.1481),
        (3600, 7.908843e-3, 7580.790),
        (21600, 4.444804e-3, 15144.958),
    ],
)
def test_seismic(cascades, seconds, infectiousness, reshares):
    estimate = diffusion.seismic(cascades("seismic.csv.gz")["RT1978"].until(seconds))
    assert (estimate.infectiousness, estimate.final_size - 1) == approx((infectiousness, reshares))


def test_influence(cascades):
    smh = cascades("smh.csv")
    assert diffusion.event_influence(smh["0"])[:5] == approx(
        [60, 34.590370, 29.656122, 13.535845, 15.913873]
    )
    by_mean = sorted(diffusion.account_influence(smh.values()), key=lambda each: -each.influence)
    top = {each.user_id: each.influence for each in by_mean[:5]}
    assert top == approx(
        {"734": 214, "1225": 205, "755": 190.554571, "60": 189.557461, "581": 141.033129}
    )


def test_the_super_bowl_regressions(data, tmp_path):
    splits = ["--split", "2015-02-01 08:00", "--split", "2015-02-01 20:00"]
    run("forecast", data / "hashtags/superbowl-hourly.csv", "--study", tmp_path, *splits)
    studies = json.loads((tmp_path / "study.json").read_text())["hashtags"]
    assert {each["hashtag"]: round(each["basic"]["r_squared"], 3) for each in studies} == {
        "gohawks": 0.473,
        "gopatriots": 0.632,
        "nfl": 0.564,
        "patriots": 0.670,
        "sb49": 0.805,
        "superbowl": 0.802,
    }
    assert {each["errors"][1]["hours"] for each in studies} == {12}
