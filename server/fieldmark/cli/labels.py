"""`fieldmark labels`."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Final

import click

from fieldmark.analysis.sample import SampleTag, draw_sample, identity_of
from fieldmark.cli import options
from fieldmark.cli.reading import ShownReading, input_options, say
from fieldmark.errors import FieldmarkError
from fieldmark.output.rows import Cell, open_output, write_csv
from fieldmark.readers.labels.lookup import LABEL, SAMPLE
from fieldmark.readers.records import ReadOptions
from fieldmark_client import Account

STANDARD_OUTPUT = Path("-")
HEADER = ("id", "screen_name", LABEL, "name", "description", "post")
COUNTS: Final = ("followers", "following", "post_count")
POSTS_SHOWN, EXCERPT = 5, 1000
# No model's answer is here, since it would sway the labeller.
SAMPLE_HEADER = (
    *("id", "screen_name", "role", "bot", LABEL, "name", "description", *COUNTS, "created_at"),
    *("network_flag", *(f"post_{number + 1}" for number in range(POSTS_SHOWN)), SAMPLE),
)
INSTRUCTIONS = (
    'Under "role" write brand, female, male, other (other pronouns) or person (gender unknown), '
    'and under "bot" write bot or human. Either column, or "label" alone, is enough.',
    'Go from the top, skip and delete no row, and write "unsure" where you cannot tell. '
    "Then give the file to analyze --labels.",
)


@click.command()
@click.argument("files", nargs=-1, required=True, type=options.INPUT_FILE)
@click.option(
    "--sample",
    "size",
    type=click.IntRange(1, 10**9 - 1),
    metavar="N",
    help="List only N accounts, drawn at random, with what is needed to judge them.",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For --sample.")
@options.output_option
@input_options()
def labels(
    files: tuple[Path, ...], size: int | None, seed: int, read_options: ReadOptions, output: Path
) -> None:
    """List the accounts in FILES as a CSV to label, for `train`, `evaluate` or `analyze`."""
    if output.is_file() and output.stat().st_size:
        raise FieldmarkError(f"{output} exists, and may hold labels; write to another file")
    reading = ShownReading(files, read_options)
    accounts = (record.account for record in reading.records())
    rows: Iterable[Sequence[Cell]] = map(listed_row, accounts)
    if size:
        rows = [sampled_row(*drawn) for drawn in draw_sample(accounts, identity_of, size, seed)]
        reading.check()  # A sample of only some of the files would be labelled in vain.
    rows = iter(rows)
    first = list(islice(rows, 1))  # An error in reading must leave no file behind.
    with open_output(output, files) as file:
        if output != STANDARD_OUTPUT:
            file.write("\ufeff")  # Excel reads a CSV as UTF-8 only after a byte-order mark.
        write_csv(file, SAMPLE_HEADER if size else HEADER, chain(first, rows))
    for line in INSTRUCTIONS if size else ():
        say(line)
    reading.finish(f"{min(size or reading.accounts, reading.accounts):,} written")


def listed_row(account: Account) -> list[Cell]:
    post = next((post.text for post in account.posts), "")
    return [account.id, account.screen_name, "", account.name, account.description, post]


def sampled_row(tag: SampleTag, account: Account) -> list[Cell]:
    # The account's own words first, since reshares say less about it.
    posts = sorted(account.posts, key=lambda post: bool(post.reshare_of) or post.text[:4] == "RT @")
    texts = [("Reshared: " if post.reshare_of else "") + post.text for post in posts[:POSTS_SHOWN]]
    return [
        *(account.id, account.screen_name, "", "", ""),
        *map(excerpt, (account.name, account.description)),
        *(getattr(account, name) if account.HasField(name) else None for name in COUNTS),
        account.created_at.ToJsonString()[:10] if account.HasField("created_at") else None,
        "automated" if account.declared_bot else "",
        *map(excerpt, texts + [""] * (POSTS_SHOWN - len(texts))),
        str(tag),
    ]


def excerpt(text: str) -> str:
    """On one line, and short enough for a spreadsheet's cell."""
    return " ".join(text[:EXCERPT].split())
