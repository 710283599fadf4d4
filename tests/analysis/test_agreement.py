"""The page, the tables, the network and both paragraphs agree on every count that they share."""

import json
import re
from collections import Counter

import networkx
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from invent_dump import START, twitter_time
from pytest import approx
from web_support import chromium_only

import fieldmark

NAMES = ["Maria Quill", "John Oak", "Oak Bakery", "Sam (they/them)", ""]
TAGS = ["rye", "Rye", "ryeloaf", "café", "cafe", "東京", *(f"t{n}" for n in range(9))]
USERS = st.integers(0, 7)
TIMES = st.integers(0, 20_000)
# An author, a time, hashtags, a stated count, whether it is collected, and its reshares.
POSTS = st.tuples(
    USERS,
    TIMES,
    st.lists(st.sampled_from(TAGS), max_size=10),
    st.none() | st.integers(0, 40),
    st.booleans(),
    st.lists(st.tuples(USERS, TIMES, st.sampled_from(["embedded"] * 3 + ["typed"])), max_size=4),
)


def user(number):
    names = {"id_str": str(10**8 + number), "screen_name": f"u{number}"}
    return names | {"name": NAMES[number % len(NAMES)], "followers_count": 10**number}


def tweets_of(posts):
    for number, (author, time, tags, count, is_collected, reshares) in enumerate(posts):
        text = " ".join([f"Post {number}", *(f"#{tag}" for tag in tags)])
        first = {"id_str": f"p{number}", "created_at": twitter_time(START + time), "text": text}
        first |= {"retweet_count": count, "user": user(author)}
        yield from [first] * (is_collected or not reshares)
        for place, (resharer, lag, kind) in enumerate(reshares):
            own = {"id_str": f"p{number}r{place}", "created_at": twitter_time(START + time + lag)}
            own |= {"text": f"RT @u{author}: {text}", "user": user(resharer)}
            yield own | ({"retweeted_status": first} if kind == "embedded" else {})


def numbers(pattern, text):
    """The counts that stand at each N."""
    found = re.search(pattern.replace("N", r"([\d,]+)"), text)
    return found and [int(each.replace(",", "")) for each in found.groups()]


READ_PAGE = """() => {
  const texts = (node, which) => [...node.querySelectorAll(which)].map((each) => each.innerText);
  drawCascadesOf = drawAccounts = () => {};  // No count is in them, and they take long.
  const rows = (id) => [...byId(id).children].map((row) => texts(row, "th, td"));
  for (const id of ["more-ranked", "more-cascades"]) while (!byId(id).hidden) byId(id).click();
  const found = (hashtag) => {
    byId("search").value = `#${hashtag.toUpperCase()}`;
    byId("filters").requestSubmit();
    return [...byId("names").children].map((button) => accounts.id[button.value]);
  };
  const cards = accounts.id.map((id, row) => {
    showAccount(row);
    const values = texts(byId("account"), "dd");
    const terms = [...byId("account").querySelectorAll("dt")].map((term) => term.firstChild.data);
    return [id, Object.fromEntries(terms.map((term, place) => [term, Number(values[place])]))];
  });
  return {
    text: document.body.innerText, order: accounts.id, cards: Object.fromEntries(cards),
    ranking: rows("ranking-rows"), cascades: rows("cascade-rows"), hashtags: rows("hashtag-rows"),
    groups: rows("group-rows"),
    found: Object.fromEntries(hashtags.map(({ hashtag }) => [hashtag, found(hashtag)])),
  };
}"""


@chromium_only
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(posts=st.lists(POSTS, min_size=1, max_size=8), population=st.sampled_from(["own", "all"]))
def test_every_shared_count_agrees(page, tmp_path, no_charts, posts, population):
    tweets = list(tweets_of(posts))
    fieldmark.analyze(tweets, tmp_path, population=population, warn=lambda _: None)
    page.goto((tmp_path / "report.html").as_uri())
    shown = page.evaluate(READ_PAGE)
    names = ("accounts", "shares", "group_shares", "reshares", "cascades", "hashtags")
    text_columns = dict.fromkeys(("id", "user_id", "group"), str)
    tables = {name: pd.read_csv(tmp_path / f"{name}.csv", dtype=text_columns) for name in names}
    paragraphs = {name: (tmp_path / f"{name}.txt").read_text() for name in ("results", "methods")}
    made = json.loads((tmp_path / "provenance.json").read_text())
    counted = tweets
    if population == "all":
        originals = [each["retweeted_status"] for each in tweets if "retweeted_status" in each]
        counted = list({each["id_str"]: each for each in tweets + originals}.values())
    for paragraph in paragraphs.values():
        assert paragraph.split("\n\n")[1].strip() in shown["text"]
    check_accounts(counted, shown, tables, paragraphs, made)
    check_reshares(
        tweets, shown, tables, paragraphs, networkx.read_gexf(tmp_path / "reshares.gexf")
    )
    check_influence(shown, tables, paragraphs)
    check_hashtags(counted, shown, tables, paragraphs)


def check_accounts(counted, shown, tables, paragraphs, made):
    accounts, shares = tables["accounts"], tables["shares"]
    expected = [len({each["user"]["id_str"] for each in counted}), len(counted)]
    assert numbers("N accounts? and N posts?", shown["text"]) == expected
    assert numbers("held N accounts? and N post", paragraphs["results"]) == expected
    assert numbers("analysed N accounts? and N post", paragraphs["methods"]) == expected
    assert [made["accounts"], made["posts"]] == expected
    assert [(accounts.posts > 0).sum(), accounts.posts.sum()] == expected
    assert set(shares[shares.of == "accounts"].accounts) == {expected[0]}
    reshared = [count] if (count := accounts.only_reshared.sum()) else None
    assert numbers("N accounts? came only", shown["text"]) == reshared
    assert numbers("N accounts? appeared only", paragraphs["results"]) == reshared
    assert numbers("the N accounts? that had no other", paragraphs["methods"]) == reshared
    assert set(shares[shares.of == "reshared_accounts"].accounts) == set(reshared or ())
    brands = shares[(shares.of == "accounts") & (shares["class"] == "brand")].iloc[0]
    if 0.01 < brands.share < 0.99:
        figures = approx([100 * brands.share, 100 * brands.low, 100 * brands.high], abs=0.51)
        assert numbers(r"accounts, brands made up N% \(N–N%", paragraphs["results"]) == figures
        assert numbers(r"Brands\s+N%\s+of all accounts\s+likely N–N%", shown["text"]) == figures


def check_reshares(tweets, shown, tables, paragraphs, graph):
    accounts, cascades, classes = tables["accounts"], tables["cascades"], tables["reshares"]
    count = sum(each["text"].startswith("RT @") for each in tweets)
    assert numbers("including N reshare", paragraphs["results"]) == ([count] if count else None)
    assert accounts.reshares_made.sum() == (cascades.observed_size - 1).sum() == count
    assert graph.size("weight") == classes[classes.model == "role"].reshares.sum() == count
    if count:
        network = numbers("has N accounts?, N links? and N reshare", shown["text"])
        assert network == [len(graph), graph.size(), count]
    known = pd.concat([cascades.observed_size - 1, cascades.stated_reshares], axis=1).max(axis=1)
    if sample := numbers("holds N of the N reshares", shown["text"]):
        assert sample == numbers("hold N of the N reshares", paragraphs["methods"])
        assert sample[0] == count < known.sum() <= sample[1]
    listed = (cascades.observed_size - 1)[known > 0]
    assert [int(row[1]) for row in shown["cascades"]] == list(listed)
    received = cascades.groupby("user_id").observed_size.agg(lambda sizes: (sizes - 1).sum())
    for row in accounts.itertuples():
        card, node = shown["cards"][row.id], graph.nodes.get(row.id, {})
        assert card["Posts in this data"] == row.posts == node.get("posts", row.posts)
        originals = card.get("Originals known only from reshares", 0)
        assert row.posts - row.reshares_made + originals == row.cascades
        assert {
            card.get("Reshares received in this data", 0),
            graph.in_degree(row.id, "weight") if node else 0,
            received.get(row.id, 0),
        } == {row.reshares_received}


def check_influence(shown, tables, paragraphs):
    accounts = tables["accounts"].fillna({"total_influence": 0})
    totals = dict(zip(accounts.id, accounts.total_influence, strict=True))
    assert [totals[each] for each in shown["order"]] == sorted(totals.values(), reverse=True)
    for row in accounts.itertuples():
        card = shown["cards"][row.id]
        assert card.get("Total influence", 0) == approx(row.total_influence, abs=0.051)
        assert row.total_influence >= row.cascades + row.reshares_received
        if "Influence per post" in card:
            assert card["Influence per post"] == approx(row.influence, abs=0.051)
    by_handle = dict(zip(accounts.screen_name, accounts.total_influence, strict=True))
    for name, originals, *reshares, by_resharing, total in shown["ranking"]:
        assert int(total) == int(originals) + int(reshares[-1]) + int(by_resharing)
        if "not in this data" not in name:
            assert int(total) == approx(by_handle[name.split()[0][1:]], abs=0.51)
    for name, *_, total in shown["ranking"][:1]:
        (said,) = numbers(rf"highest for {name.split()[0]} \(N\)", paragraphs["results"])
        assert said == approx(int(total), abs=1)


def check_hashtags(counted, shown, tables, paragraphs):
    uses = [
        (tag, each["user"]["id_str"])
        for each in counted
        for tag in set(re.findall(r"#(\w+)", each["text"].lower()))
    ]
    posts, hashtags = Counter(tag for tag, _ in uses), tables["hashtags"]
    assert dict(zip(hashtags.hashtag, hashtags.posts, strict=True)) == posts
    assert {row[0][1:]: int(row[1]) for row in shown["hashtags"]} == posts
    authors = {tag: {author for own, author in uses if own == tag} for tag in posts}
    assert {tag: set(found) for tag, found in shown["found"].items()} == authors
    groups = tables["group_shares"].query("by == 'hashtag'")
    sizes = {tag: len(own) for tag, own in authors.items()}
    assert dict(zip(groups.group, groups.accounts, strict=True)) == sizes
    assert dict(zip(groups.group, groups.posts, strict=True)) == posts
    assert {row[0][1:]: int(row[1]) for row in shown["groups"] if row[0][0] == "#"} == sizes
    for tag, count in re.findall(r"#(\w+) \((\d+) post", paragraphs["results"]):
        assert posts[tag] == int(count)
    assert not (hashtags.low < hashtags.so_far).any()


@pytest.mark.parametrize("link", ["http://t.co/same", "http://t.co/other"])
def test_a_typed_reshare_joins_its_original_and_adds_no_post(link):
    text = "An Airbus A320 has crashed in the Alps &amp; more"
    first = {"id_str": "1", "created_at": twitter_time(START), "user": user(1)}
    typed = {"id_str": "2", "created_at": twitter_time(START + 9), "user": user(2)}
    typed |= {"text": f"RT @u1 {text.replace('&amp;', ' &')} {link}", "retweet_count": 1}
    ranked = fieldmark.influence([first | {"text": f"{text} http://t.co/same"}, typed])
    assert list(next(ranked).values())[1:] == ["u1", 2, 2, 1]
