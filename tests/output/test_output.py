"""No command destroys an input, a user's own file or an earlier result."""

import csv
import gzip
import json
import os
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from invented_dumps import ANN, BOB, EPOCH, v1_user
from matplotlib.figure import Figure
from support import EXAMPLES, FIELDMARK, run, wait_until, written

import fieldmark
from fieldmark.common.errors import FieldmarkError
from fieldmark.output.destination import Destination
from fieldmark.output.record import is_own_output

pytestmark = pytest.mark.usefixtures("no_charts")

EARLIER = b"an earlier result\n"
LABELLED = b'{"name": "Maria Quill", "label": "female"}\n'
COMMANDS = {
    "classify": ["classify"],
    "cascades": ["cascades", "--hawkes", "none"],
    "influence": ["influence"],
    "forecast": ["forecast"],
    "evaluate": ["evaluate", "--model", "role"],
}


def posts():
    """A post that is reshared every half hour, by two accounts that also post."""
    first, *others = (
        {"id_str": str(n), "created_at": EPOCH[0] + 1800 * n, "text": "#rye", "user": v1_user(who)}
        for n, who in enumerate([ANN, BOB] * 6)
    )
    return [first, *others[:3], *(each | {"retweeted_status": first} for each in others[3:])]


@pytest.fixture
def dump(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.jsonl").write_bytes(LABELLED)
    return written(tmp_path / "in" / "b.jsonl", *posts())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refused(folder, *command):
    """The message of a command that must fail, and change nothing in the folder."""
    before, outcome = contents(folder), run(*command)
    assert outcome.exit_code == 1, outcome.stderr
    assert contents(folder) == before
    return outcome.stderr


@pytest.mark.parametrize("command", [*COMMANDS.values(), ["labels"], ["bench"]], ids=lambda c: c[0])
def test_an_input_is_refused_as_output_by_any_name(tmp_path, dump, command):
    (tmp_path / "soft").symlink_to(dump)
    (tmp_path / "hard").hardlink_to(dump)
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "sub").symlink_to(dump.parent)
    (tmp_path / "links" / "loop").symlink_to(tmp_path / "links")
    for source in (dump, dump.parent, tmp_path / "links"):
        for output in (dump, tmp_path / "soft", tmp_path / "hard"):
            assert "also an input" in refused(dump.parent, *command, source, "-o", output)


def test_files_that_options_name_are_inputs_too(tmp_path, dump):
    other = tmp_path / "other.csv"
    other.write_text("id,label\n1,female\n")
    for command in (
        ["classify", "--handles", other],
        ["classify", dump, "--x-token-file", other],
        ["evaluate", dump, "--model", "role", "--labels", other],
    ):
        assert "also an input" in refused(tmp_path, *command, "-o", other)


@pytest.mark.parametrize(
    "line",
    [
        "classify - -o in/b.jsonl < in/b.jsonl",
        "classify in/b.jsonl >> in/b.jsonl",
        "labels in -o /dev/stdout >> in/b.jsonl",
        "train in/b.jsonl --name x --out models >> in/b.jsonl",
    ],
)
def test_redirections_onto_an_input_are_refused(tmp_path, dump, line):
    before = contents(tmp_path)
    assert "also an input" in shell(tmp_path, line).stderr
    assert contents(tmp_path) == before


def shell(folder, line, first=""):
    command = ["bash", "-c", f'{first}\n"$@" {line}', "bash", *FIELDMARK]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def test_the_python_functions_refuse_an_input(tmp_path, dump):
    before = contents(tmp_path)
    for call in (
        lambda: fieldmark.classify_to_file(dump.parent, dump),
        lambda: fieldmark.influence(dump.parent).write(dump),
        lambda: fieldmark.labels(dump.parent, dump),
    ):
        with pytest.raises(FieldmarkError, match="also an input"):
            call()
    assert contents(tmp_path) == before


@pytest.mark.parametrize("ending", ["jsonl", "csv", "txt", "parquet"])
@pytest.mark.parametrize(
    "command",
    [
        *COMMANDS.values(),
        ["cascades", "--hawkes", "EXP"],
        *(["cascades", "--hawkes", "EXP", "--by", by] for by in ("account", "pair")),
        ["influence", "--per-event"],
    ],
    ids=" ".join,
)
def test_a_result_in_an_input_folder_is_replaced_and_not_read(dump, command, ending):
    output = dump.with_name(f"out.{ending}")
    if (command[0], ending) == ("evaluate", "parquet"):
        assert "no .parquet files" in run(*command, dump.parent, "-o", output).stderr
        return
    first, before = run(*command, dump.parent, "-o", output), contents(dump.parent)
    again = run(*command, dump.parent, "-o", output)
    assert (first.exit_code, again.exit_code, again.stderr) == (0, 0, first.stderr)
    assert contents(dump.parent) == before
    assert len(before) == 4  # Two inputs, the result and its record.


def test_rows_replace_their_earlier_result_in_the_input_folder(dump):
    output = dump.with_name("out.csv")
    counts = [fieldmark.influence(dump.parent, per_event=True).write(output) for _ in range(2)]
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize("large_bytes", [0, 2**26])
def test_a_result_is_ours_until_its_bytes_change(tmp_path, dump, monkeypatch, large_bytes):
    monkeypatch.setattr("fieldmark.output.record.LARGE_FILE_BYTES", large_bytes)
    run("classify", dump, "-o", output := dump.with_name("out.csv"))
    copied = shutil.copytree(dump.parent, tmp_path / "copy", copy_function=shutil.copyfile)
    assert is_own_output(output) and is_own_output(copied / "out.csv")
    assert "out.csv is Fieldmark's own output" in run("labels", copied).stderr
    assert not is_own_output(shutil.copy(output, dump.with_name("mine.csv")))
    before = output.stat()
    wait_until(lambda: dump.touch() or dump.stat().st_ctime_ns > before.st_ctime_ns)
    output.write_bytes(output.read_bytes().replace(b"female", b"FEMALE"))
    os.utime(output, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not is_own_output(output)


def test_a_file_that_may_be_piped_in_is_not_replaced(tmp_path):
    (mine := tmp_path / "u.csv").write_text(table := "name,bio\nMaria Quill,Birds\n")
    piped = "classify - -o u.csv < <(cat u.csv)"
    assert "may be the input that is piped in" in shell(tmp_path, piped).stderr
    assert "write elsewhere" in shell(tmp_path, "influence <(cat u.csv) -o u.csv").stderr
    assert contents(tmp_path) == {mine: table.encode()}
    run("classify", EXAMPLES, "-o", tmp_path / "out.csv")
    assert shell(tmp_path, piped.replace("-o u.csv", "-o out.csv")).returncode == 0


def test_a_file_that_is_edited_during_the_run_is_not_replaced(tmp_path):
    destination = Destination(tmp_path / "plot.png", only_own=True)
    with pytest.raises(FieldmarkError, match="not from an earlier run"), destination.open():
        destination.path.write_text("mine")
    assert contents(tmp_path) == {destination.path: b"mine"}


def test_bench_does_not_draw_over_a_users_picture(tmp_path, server):
    Figure().savefig(mine := tmp_path / "mine.png")
    command = ["bench", "--server", server.address, "--plot", mine]
    assert "not from an earlier run" in refused(tmp_path, *command)


@pytest.mark.parametrize(
    "command", [*COMMANDS.values(), ["labels"], ["stream"]], ids=lambda c: c[0]
)
def test_a_tsv_file_has_the_cells_of_a_csv_file_between_tabs(tmp_path, dump, command):
    source = dump.with_name("a.jsonl") if "evaluate" in command else dump
    tables = []
    for name, delimiter in (("x.csv", ","), ("x.tsv", "\t")):
        assert run(*command, source, "-o", tmp_path / name).exit_code == 0
        with (tmp_path / name).open(newline="") as file:
            tables.append([row[:2] for row in csv.reader(file, delimiter=delimiter)])
    assert tables[0] == tables[1] and len(tables[0]) > 1


def test_a_result_with_a_column_of_the_users_is_an_input(dump):
    output = dump.with_name("out.csv")
    run("classify", dump, "-o", output)
    assert "it is an earlier result" in refused(dump.parent, "classify", dump, output, "-o", output)
    output.write_text("".join(f"{line},label\n" for line in output.read_text().splitlines()))
    assert "also an input" in refused(dump.parent, "classify", dump.parent, "-o", output)


@pytest.fixture
def cut_off(tmp_path):
    lines = LABELLED + "".join(json.dumps(post) + "\n" for post in posts()).encode()
    (tmp_path / "cut.gz").write_bytes(gzip.compress(lines * 3, compresslevel=0)[: -len(lines)])
    return tmp_path / "cut.gz"


@pytest.mark.parametrize("name", COMMANDS)
def test_part_of_the_input_never_replaces_a_result(tmp_path, dump, cut_off, name):
    output, command = tmp_path / "out.csv", COMMANDS[name]
    (dump.parent / "c.gz").write_bytes(b"\x1f\x8bdamaged")
    several = [] if name == "evaluate" else [[dump, written(tmp_path / "empty")]]
    for sources in ([cut_off], [dump.parent], *several):
        output.write_bytes(EARLIER)
        outcome = run(*command, *sources, "-o", output)
        assert (outcome.exit_code, output.read_bytes()) == (1, EARLIER)
        stops_early = name == "evaluate" and sources == [dump.parent]
        assert ("c.gz" if stops_early else f"Left as it was: {output}") in outcome.stderr
    output.unlink()
    for _ in range(2):  # With nothing to lose, what could be read is written.
        assert run(*command, cut_off, "-o", output).exit_code == 0
    assert len(output.read_text().splitlines()) > 1
    assert [path.name for path in tmp_path.glob(".*")] == [".out.csv.fieldmark"]


def test_a_link_and_permissions_are_kept(tmp_path, dump):
    target, link = tmp_path / f"{'long' * 61}.csv", tmp_path / "link.csv"
    link.symlink_to(target.name)
    for command in ("classify", "influence"):
        target.write_bytes(EARLIER)
        target.chmod(0o640)
        assert run(command, dump, "-o", link).exit_code == 0
        assert (link.is_symlink(), stat.S_IMODE(target.stat().st_mode)) == (True, 0o640)
        assert target.read_bytes() == run(command, dump, "--format", "csv").stdout_bytes


def test_devices_and_pipes_are_written_in_place(tmp_path, dump):
    command = ["classify", dump, "--format", "csv"]
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        assert run(*command, "-o", pipe).exit_code == 0
    assert (received.result(), pipe.is_fifo()) == (run(*command).stdout_bytes, True)
    assert run(*command, "-o", os.devnull).exit_code == 0
    (tmp_path / "log").write_bytes(EARLIER)
    shell(tmp_path, "labels in/b.jsonl -o /dev/stdout >> log")
    assert (tmp_path / "log").read_text("utf-8").startswith("an earlier result\n\ufeffid,")


def test_standard_output_in_an_input_folder_is_not_read(tmp_path, dump):
    outcome = shell(tmp_path, f"labels {dump.parent} > in/z.csv")
    (dump.parent / "z.csv").unlink()
    assert outcome.stderr == run("labels", dump.parent).stderr


def test_two_runs_do_not_write_one_file(tmp_path, dump):
    with Destination(tmp_path / "out.csv").open() as file:
        assert "another run" in run("influence", dump, "-o", tmp_path / "out.csv").stderr
        file.write("first")
    assert (tmp_path / "out.csv").read_text() == "first"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("report")
    assert run("analyze", written(root / "dump", *posts()), "--out", root / "out").exit_code == 0
    return root / "out"


@pytest.mark.parametrize("name", ["report.html", "accounts.csv", "shares.csv"])
def test_analyze_spares_a_users_file_even_beside_a_report(tmp_path, dump, report, name):
    out = shutil.copytree(report, tmp_path / "out")
    (out / name).write_text("<title>Fieldmark report: my notes</title>\nid,screen_name\n")
    assert f"{name} is not from an earlier run" in refused(out, "analyze", dump, "--out", out)


@pytest.mark.parametrize("table_format", ["csv", "jsonl", "parquet"])
def test_analyze_replaces_its_own_output_inside_the_input(dump, table_format):
    out = dump.parent / "out"
    command = ["analyze", dump.parent, "--out", out, "--format", table_format]
    first = run(*command)
    assert (first.exit_code, run(*command).stderr) == (0, first.stderr)
    assert len(list(out.glob("[!.]*.*"))) == 12
    written(out / "more.jsonl", *posts())
    assert "more.jsonl is not read" in run(*command).stderr


def test_a_report_stays_until_the_new_one_is_whole(tmp_path, report, cut_off):
    out = shutil.copytree(report, tmp_path / "out")
    assert "could not read all of" in refused(out, "analyze", cut_off, "--out", out)
    before = contents(out)
    # A full disk: the tables fit, and the page does not.
    outcome = shell(tmp_path, f"analyze {EXAMPLES} --out out", first="ulimit -f 1000")
    assert "Left as it was" in outcome.stderr
    assert contents(out) == before


@pytest.mark.parametrize(
    "command", [["cascades", "--hawkes", "EXP", "--top", 1, "--plot"], ["forecast", "--study"]]
)
def test_plots_and_studies_replace_only_their_own(tmp_path, dump, command):
    arguments = [*command, tmp_path / "out", dump]
    assert [run(*arguments).exit_code for _ in range(2)] == [0, 0]
    mine = next((tmp_path / "out").glob("[!.]*"))
    Figure().savefig(mine, format="png")
    assert "not from an earlier run" in refused(tmp_path, *arguments)
