import csv
import json
from collections import Counter
from random import Random

import openpyxl
import pytest
from support import run, written

from fieldmark.analysis.shares.sample import draw_sample

pytestmark = pytest.mark.usefixtures("no_charts")

NAMES = {"brand": "Hollow Oak Bakery", "female": "Maria Quill", "male": "John Fernby"}
ROLES = ["brand", "female", "female", "male", "male"]
FIRST_ID, TOTAL, SIZE = 10**18 + 1, 600, 100


def truth_of(row):
    number = int(row["screen_name"].removeprefix("user"))
    return ROLES[number % 5], "bot" if number % 4 == 0 else "human"


def accounts():
    return [
        {
            "id": str(FIRST_ID + number),
            "screen_name": f"user{number}",
            "name": NAMES[ROLES[number % 5]],
            "description": "=1+1, and\n山田",
            "followers": number,
            "posts": [
                {"text": "Theirs", "reshare_of": "9"},
                {"text": f"Mine {Random(number).randbytes(9).hex(' ', 3)}"},
            ],
        }
        for number in range(TOTAL)
    ]


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    return written(tmp_path_factory.mktemp("sampled") / "dump.jsonl", *accounts())


def drawn(dump, *options):
    printed = run("labels", dump, "--sample", SIZE, *options).stdout
    return list(csv.DictReader(printed.splitlines()))


@pytest.fixture
def rows(dump):
    return [row | dict(zip(("role", "bot"), truth_of(row), strict=True)) for row in drawn(dump)]


def saved(path, rows, encoding="utf-8-sig", **dialect):
    with path.open("w", newline="", encoding=encoding, errors="replace") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def analyze(dump, sheet):
    return run("analyze", dump, "--labels", sheet, "--out", sheet.parent / "out")


def shares(dump, sheet):
    result = analyze(dump, sheet)
    assert result.exit_code == 0, result.stderr
    with (sheet.parent / "out/shares.csv").open(newline="") as file:
        return {row["class"]: row for row in csv.DictReader(file) if row["of"] == "accounts"}


def holds(row, truth):
    return row["method"] == "labels" and float(row["low"]) < truth < float(row["high"])


def test_the_sample_shows_the_account_and_not_the_models_answer(dump):
    row = drawn(dump)[0]
    assert (row["role"], row["bot"], row["label"]) == ("", "", "")
    assert (row["description"], row["following"]) == ("'=1+1, and 山田", "")
    assert (row["post_1"][:4], row["post_2"]) == ("Mine", "Reshared: Theirs")
    assert drawn(dump) == drawn(dump, "--seed", 0) != drawn(dump, "--seed", 1)


def test_every_account_is_as_likely_to_be_drawn_even_among_duplicates():
    samples = [
        {item for _, item in draw_sample(range(10), lambda item: item // 2, 3, seed)}
        for seed in range(3000)
    ]
    assert all(820 < count < 980 for count in Counter(n for own in samples for n in own).values())
    assert 160 < sum({0, 1} <= own for own in samples) < 240


def test_labels_correct_the_shares_whatever_a_spreadsheet_does(dump, rows, tmp_path):
    clean = shares(dump, saved(tmp_path / "clean.csv", rows))
    assert holds(clean["bot"], 0.25)
    assert holds(clean["female"], 0.4)
    assert float(clean["female"]["high"]) - float(clean["female"]["low"]) < 0.1
    Random(0).shuffle(rows)
    for row in rows:
        row |= {"id": "1E+18", "role": f" {row['role'].title()}", "notes": "x"}
        row["bot"] = "TRUE" if row["bot"] == "bot" else "ｎｏ."
    reordered = written(tmp_path / "reordered.jsonl", *reversed(accounts()))
    assert shares(reordered, saved(tmp_path / "saved.csv", rows, delimiter=";")) == clean
    book = openpyxl.Workbook()
    for cells in [rows[0], *((row | {"id": 1e18}).values() for row in rows)]:
        book.active.append(list(cells))
    book.save(tmp_path / "saved.xlsx")
    assert shares(dump, tmp_path / "saved.xlsx") == clean


@pytest.mark.parametrize(
    ("label", "truths"),
    [
        (lambda role, bot: role, {"female": 0.4}),
        (lambda role, bot: bot, {"bot": 0.25}),
        (lambda role, bot: bot if bot == "bot" else role, {"female": 0.4, "bot": 0.25}),
        (lambda role, bot: role if role == "brand" else "human", {"brand": 0.2}),
    ],
)
def test_one_label_column_will_do(dump, tmp_path, label, truths):
    rows = [row | {"label": label(*truth_of(row))} for row in drawn(dump)]
    found = shares(dump, saved(tmp_path / "labels.csv", rows))
    assert all(holds(found[name], truth) for name, truth in truths.items())
    assert (found["bot"]["labelled"] != "0") == ("bot" in truths)
    assert (found["male"]["labelled"] != "0") == (truths.keys() != {"bot"})


def test_labelling_may_stop_early(dump, rows, tmp_path):
    rows[60:] = [row | {"role": ""} for row in rows[60:]]
    rows[3]["role"], rows[4]["role"] = "can’t tell", "other"
    found = shares(dump, saved(tmp_path / "labels.csv", rows[::-1]))
    assert (found["male"]["labelled"], found["bot"]["labelled"]) == ("60", "100")
    assert holds(found["other_pronouns"], 1 / 60)


def without(rows, column):
    return [{key: value for key, value in row.items() if key != column} for row in rows]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: without(rows, "sample"), "labels --sample N"),
        (lambda rows: rows[:-1], "99 of the 100 rows"),
        (lambda rows: [*rows, rows[0]], "line 102 repeats line 2"),
        (lambda rows: [*rows, rows[0] | {"sample": ""}], "line 102 is not from the draw"),
        (lambda rows: [rows[0] | {"bot": ""}, *rows[1:]], '"bot" is blank on line 2,'),
        (lambda rows: [rows[0] | {"role": "mail"}, *rows[1:]], ":2: \"role\" is 'mail'; expected"),
        (lambda rows: [row | {"role": "", "bot": ""} for row in rows], "has no labels"),
        (
            lambda rows: [
                a | {"sample": b["sample"]} for a, b in zip(rows, rows[::-1], strict=True)
            ],
            "not the one that was drawn",
        ),
    ],
)
def test_labels_that_are_no_random_sample_are_refused(dump, rows, tmp_path, change, message):
    result = analyze(dump, saved(tmp_path / "labels.csv", change(rows)))
    assert (result.exit_code, message in result.stderr) == (1, True), result.stderr
    assert not (tmp_path / "out").exists()


def test_a_sample_of_part_of_the_dump_is_refused(dump, tmp_path):
    part = written(tmp_path / "part.jsonl", *accounts()[1:])
    sheet = saved(tmp_path / "labels.csv", [row | {"role": "male"} for row in drawn(part)])
    assert "drawn from other accounts" in analyze(dump, sheet).stderr


def test_neighbouring_ids_are_told_apart_without_handles(tmp_path):
    dump = written(
        tmp_path / "dump", *({"id": str(FIRST_ID + n), "name": "Al"} for n in range(200))
    )
    rows = [row | {"role": "male"} for row in drawn(dump)]
    rounded = [row | {"id": str(FIRST_ID - 1)} for row in rows]
    assert shares(dump, saved(tmp_path / "rounded.csv", rounded))["male"]["labelled"] == "100"
    rows[0]["id"], rows[1]["id"] = rows[1]["id"], rows[0]["id"]
    assert "not the one that was drawn" in analyze(dump, saved(tmp_path / "x.csv", rows)).stderr


def test_evaluate_and_train_read_the_same_file(dump, rows, tmp_path):
    def evaluate(sheet, *options):
        return run("evaluate", dump, "--labels", sheet, "--format", "jsonl", *options)

    rows[0]["role"] = "unsure"
    both = saved(tmp_path / "both.csv", rows)
    assert json.loads(evaluate(both, "--model", "bot").stdout)["accounts"] == SIZE
    unclear = run("train", dump, "--labels", both, "--name", "x", "--out", tmp_path)
    assert "--label-column role or bot" in unclear.stderr
    roles = saved(tmp_path / "roles.csv", [row | {"bot": ""} for row in rows])
    assert json.loads(evaluate(roles, "--model", "role").stdout)["accounts"] == SIZE - 1
    assert 'the "bot" column' in evaluate(roles, "--model", "bot").stderr
    assert run("train", dump, "--labels", roles, "--name", "x", "--out", tmp_path).exit_code == 0
    assert json.loads((tmp_path / "x/manifest.json").read_text())["labels"] == list(NAMES)


def test_the_encoding_matters_only_in_the_cells_that_are_read(dump, rows, tmp_path):
    clean = shares(dump, saved(tmp_path / "clean.csv", rows))
    rows = [row | {"name": "Renée"} for row in rows]
    assert shares(dump, saved(tmp_path / "ansi.csv", rows, "cp1252")) == clean
    rows[3]["role"] = "société"
    for encoding in ("cp1252", "utf-16"):
        stderr = analyze(dump, saved(tmp_path / "bad.csv", rows, encoding)).stderr
        assert '"CSV UTF-8"' in stderr and "--encoding" not in stderr


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_written_list_has_a_byte_order_mark_and_reads_back(tmp_path, encoding):
    dump, sheet = tmp_path / "dump.csv", tmp_path / "labels.csv"
    dump.write_text("id,name,followers\n1,Ángela Quill,5\n", encoding)
    assert run("labels", dump, "--encoding", encoding).stdout.startswith("id,")
    run("labels", dump, "--encoding", encoding, "-o", sheet)
    assert sheet.read_text("utf-8").startswith("\ufeffid,")
    sheet.write_bytes(sheet.read_bytes().replace(b"1,,,", b"1,,female,"))
    scored = run("evaluate", dump, "--encoding", encoding, "--labels", sheet, "--model", "role")
    assert "0 skipped, 1 scored" in scored.stderr


def test_evaluate_and_train_agree_and_count_the_labels_that_they_skip(dump, rows, tmp_path):
    for row, label in zip(rows, ["unsure", "other", "person", *["female"] * 9], strict=False):
        row["role"] = label
    pairs = [each | {"posts": [{"text": f"Day {n // 30}"}]} for n, each in enumerate(accounts())]
    twins = written(tmp_path / "twins", *pairs)
    given = (twins, "--labels", saved(tmp_path / "labels.csv", rows))
    scored = run("evaluate", *given, "--model", "role", "--format", "jsonl")
    trained = run("train", *given, "--base", "role", "--name", "x", "--out", tmp_path)
    for stderr in (scored.stderr, trained.stderr):
        assert f"2 skipped, {SIZE - 2}" in stderr and 'labels.csv:3: "other"' in stderr
    low, high = json.loads(scored.stdout)["intervals"]["accuracy"]
    assert f"({low:.3f} to {high:.3f})  the shipped role" in trained.stdout
