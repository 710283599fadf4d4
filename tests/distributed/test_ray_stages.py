"""The stages of `classify --ray` against one process, on more inputs than Ray has time for.

Here they run in turn in this process. test_ray.py runs them on a cluster.
"""

import gzip
import os
import pickle
import shutil
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from random import Random

import pandas
import pyarrow
import pytest
from invented_dumps import v1
from invented_shards import write_shards
from support import EXAMPLES, free_port, invented_picture, run, written

import fieldmark
from fieldmark.common.errors import FieldmarkError
from fieldmark.distributed import classifying, job, workspace

LAYOUTS = Path(__file__).parents[1] / "data" / "layouts"


class Results:
    """What `job` uses of a Ray dataset."""

    def __init__(self, tables):
        self.tables = tables

    def count(self):
        return sum(map(len, self.tables))

    def sort(self, column):
        return Results([pyarrow.concat_tables(self.tables).sort_by(column)])

    def iter_batches(self, **_):
        return self.tables


@pytest.fixture
def in_turn(monkeypatch, engine):
    def run_tasks(_space, work, items):
        return (pickle.loads(pickle.dumps(work(item))) for item in items)

    def run_actors(actor, arguments, partitions, *_):
        return Results(list(actor(*arguments)(pyarrow.table({"item": range(partitions)}))))

    monkeypatch.setattr(job, "connected", nullcontext)
    monkeypatch.setattr(job, "resource_count", {"CPU": 5, "GPU": 0}.get)
    monkeypatch.setattr(job, "run_tasks", run_tasks)
    monkeypatch.setattr(job, "run_actors", run_actors)
    monkeypatch.setattr(classifying, "load_engine", lambda *_: engine)
    monkeypatch.setattr(workspace, "MAX_BUFFERED_BYTES", 5000)


@pytest.fixture
def compare(in_turn, tmp_path):
    """Runs both ways, and checks the exit status, the messages and the output's bytes."""

    def outcome(earlier, *arguments):
        output = tmp_path / "out.parquet"
        output.unlink(missing_ok=True)
        if earlier:
            output.write_bytes(earlier)
        result = run("classify", *arguments, "-o", output)
        lines = sorted(line for line in result.stderr.splitlines() if "so far" not in line)
        assert not list(tmp_path.glob(".*ray-*"))
        return result.exit_code, lines, output.exists() and output.read_bytes()

    def check(*arguments, earlier=b""):
        expected = outcome(earlier, *arguments)
        assert outcome(earlier, "--ray", *arguments) == expected
        return expected[0], "\n".join(expected[1]), expected[2]

    return check


@pytest.mark.parametrize("seed", range(6))
def test_authors_reshares_and_deletions_cross_shards(compare, tmp_path, seed):
    folder = write_shards(tmp_path / "shards", seed, size=[12, 30][seed % 2])
    files = sorted(folder.iterdir())
    status, _, output = compare(*([folder] if seed < 2 else Random(seed).sample(files * 2, 10)))
    assert status == 0 and output


def test_an_export_given_twice_is_read_once(compare, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name in ("a.csv", "b.csv"):
        (folder / name).write_text("text\nRye is back\nRye is back\n")
    _, messages, output = compare(folder, folder / "a.csv")
    assert "read once" in messages and output == compare(folder / "a.csv")[2]


def test_every_layout_at_once(compare):
    status, messages, output = compare(LAYOUTS)
    assert (status, "sentiment140.csv" in messages, bool(output)) == (1, True, True)  # No header.


def test_a_file_s_name_need_not_be_utf_8(compare, tmp_path):
    (path := tmp_path / os.fsdecode(b"caf\xe9.csv")).write_text("name,bio\nAnn,Baker\n")
    assert compare(path)[0] == 0


def test_reading_options_reach_the_tasks(compare, tmp_path):
    for name in ("a", "b"):
        rows = f"wer,was,wann,bio\nzoë,Grüße {name},01/02/2024,Bäcker\nkim,Hallo,03/04/2024,\n"
        (tmp_path / f"{name}.csv").write_bytes(rows.encode("cp1252"))
    (pictures := tmp_path / "pictures").mkdir()
    columns = ["screen_name=wer", "text=was", "posted_at=wann", "description="]
    options = ["--encoding=cp1252", "--date-order=dmy", *(f"--column={each}" for each in columns)]
    arguments = [tmp_path / "a.csv", tmp_path / "b.csv", *options, "--avatars", pictures]
    _, messages, without = compare(*arguments)
    assert "no picture in" in messages
    invented_picture(Random(0)).save(pictures / "kim.png")
    assert compare(*arguments)[2] != without
    assert compare(*arguments, "--per=row")[0] == 0
    assert 'no "nope" column' in compare(*arguments, "--column=name=nope")[1]


@pytest.mark.parametrize("as_folder", [False, True])
def test_damaged_shards_are_treated_as_in_one_process(compare, tmp_path, as_folder):
    (folder := tmp_path / "in").mkdir()
    whole = Path(shutil.copy(EXAMPLES, folder)).read_bytes()
    (folder / "cut.jsonl.gz").write_bytes(gzip.compress(whole * 3)[:-200])
    (folder / "cut.jsonl").write_bytes(whole[:-30])
    (folder / "junk.gz").write_bytes(b"\x1f\x8bjunk")
    (folder / "empty.jsonl").touch()
    inputs = [folder] if as_folder else sorted(folder.iterdir())
    status, messages, output = compare(*inputs)
    assert status == 1 and "junk.gz" in messages and output
    status, _, output = compare(*inputs, earlier=b"an earlier result")
    assert (status, output) == (1, b"an earlier result")


def test_an_input_without_accounts_writes_nothing(compare, tmp_path):
    commit = {"operation": "delete", "collection": "app.bsky.feed.post", "rkey": "1"}
    deletion = written(tmp_path / "a.jsonl", {"did": "did:plc:a", "time_us": 1, "commit": commit})
    like = written(tmp_path / "b.jsonl", {"did": "did:plc:a", "time_us": 1, "commit": {}})
    (empty := tmp_path / "empty").mkdir()
    for path in (deletion, like, empty):
        status, messages, output = compare(path)
        assert status == 1 and "no accounts" in messages and not output


def test_a_task_that_runs_twice_repeats_no_row(tmp_path):
    rows = workspace.Exchange(tmp_path, "rows", 1)
    with suppress(OSError), rows.writer(0) as send:
        send(0, ("lost", 0, b""))
        raise OSError
    for _ in range(2):
        with rows.writer(0) as send:
            send(0, ("kept", 1, b""))
    assert list(rows.rows(0)) == [("kept", 1, b"")]


def test_a_shard_that_a_node_lacks_fails_the_run(in_turn, tmp_path, monkeypatch):
    (folder := tmp_path / "in").mkdir()
    paths = [written(folder / f"{name}.jsonl", *v1()[n:]) for n, name in enumerate("ab")]
    tasks = job.run_tasks
    monkeypatch.setattr(job, "run_tasks", lambda *given: paths[1].unlink() or tasks(*given))
    with pytest.raises(FieldmarkError, match=r"does not have .*b\.jsonl"):
        fieldmark.classify_on_ray(folder, tmp_path / "out.parquet")
    assert list(tmp_path.iterdir()) == [folder]


def test_a_node_with_another_version_of_a_model_is_refused(in_turn, engine, tmp_path, monkeypatch):
    models = [model.describe() for model in engine.select(())]
    models[0].version = "newer"
    monkeypatch.setattr("fieldmark.api.distributed.describe_models", lambda *_: models)
    with pytest.raises(FieldmarkError, match="but this machine has newer"):
        fieldmark.classify_on_ray(EXAMPLES, tmp_path / "out.parquet")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.jsonl --ray", "needs a file to write"),
        ("--ray a.jsonl -o out.csv", "only Parquet"),
        ("--ray a.jsonl -o out --format jsonl", "only Parquet"),
        ("--ray a.jsonl -o a.jsonl", "also an input"),
        ("--ray a.jsonl -o out --resume", "--resume does not go with --ray"),
        ("--ray a.jsonl -o out --server localhost:1", "--server does not go with --ray"),
        ("--ray a.jsonl -o out --text hello", "--text does not go with --ray"),
        ("--ray a.jsonl -o out --tls", "--tls does not go with --ray"),
        ("--ray a.jsonl @ann.bsky.social -o out", "looks up no handle"),
        ("--ray - -o out", "cannot read standard input"),
        ("--ray pipe -o out", "cannot read pipe"),
        ("--ray a.jsonl -o out --model nope", "no model named"),
        ("--ray missing.jsonl a.jsonl -o out", "'missing.jsonl' does not exist"),
        ("--ray ray://127.0.0.1:1 a.jsonl -o out", "Ray Client"),
        ("--ray 127.0.0.1:{port} a.jsonl -o out", "cannot reach Ray at 127.0.0.1"),
    ],
)
def test_what_makes_no_sense_is_refused(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES, "a.jsonl")
    os.mkfifo("pipe")
    result = run("classify", *arguments.format(port=free_port()).split())
    assert result.exit_code and message in result.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"a.jsonl", "pipe"}


def test_cuda_needs_a_gpu(in_turn, tmp_path):
    result = run("classify", "--ray", EXAMPLES, "-o", tmp_path / "out", "--device=cuda")
    assert "the Ray cluster has none" in result.stderr


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert '".[ray]"' in run("classify", "--ray", EXAMPLES, "-o", tmp_path / "out").stderr


@pytest.mark.parametrize("form", ["pyarrow", "pandas", "numpy"])
def test_the_callable_classifies_each_row_alone(form):
    rows = [
        {"username": "ann", "name": "Ann Quill", "text": "Off to the match", "notes": "mine"},
        {"username": None, "name": None, "text": None, "notes": None},
        {"username": "ann", "name": "Ann Quill", "text": "Sale today!", "notes": "mine"},
    ]
    table = pyarrow.Table.from_pylist(rows)
    arrays = {name: table[name].to_numpy() for name in table.column_names}
    batch = {"pyarrow": table, "pandas": table.to_pandas(), "numpy": arrays}[form]
    answer = fieldmark.BatchClassifier()(batch)
    assert type(answer) is type(batch)
    frame = answer.to_pandas() if form == "pyarrow" else pandas.DataFrame(answer)
    for number in (0, 2):
        (alone,) = fieldmark.classify(rows[number])
        assert frame.role_brand[number] == alone.predictions["role"].probabilities["brand"]
    assert frame.role_brand[0] != frame.role_brand[2]
    assert (frame.role[1], frame.notes[0], frame.notes_[0]) == ("", "mine", "")


def test_the_callable_gives_a_reshare_its_own_author():
    answer = fieldmark.BatchClassifier("role")(pyarrow.Table.from_pylist(v1()[:1]))
    bob, _ = fieldmark.classify(v1()[:1], "role")
    assert answer["role_male"].to_pylist() == [bob.predictions["role"].probabilities["male"]]
    assert len(fieldmark.BatchClassifier("role")(answer.slice(0, 0))) == 0
