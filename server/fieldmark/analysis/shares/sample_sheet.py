"""Read a sample that a user has labelled, and refuse it unless it is still a random sample."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np

from fieldmark.analysis.shares.estimates import OTHER_PRONOUNS, SampleLabels
from fieldmark.analysis.shares.sample import ALL, OWN, SampleTag, draw_sample, identity_of
from fieldmark.common.errors import FieldmarkError
from fieldmark.readers.accounts import labels
from fieldmark.readers.accounts.labels import LABEL, SAMPLE, UNSURE, first_of, parse_label
from fieldmark.readers.items import Row
from fieldmark.readers.log import ReadLog
from fieldmark.readers.observations.rows.cells import cell_text, is_rounded, parse_id
from fieldmark.readers.options import column_key
from fieldmark_client import Account, ModelInfo

PERSON = frozenset({"female", "male", OTHER_PRONOUNS})
ANY_ROLE = PERSON | {"brand"}
# By model: the classes that each word allows.
CLASSES = {
    "role": {word: frozenset([word]) for word in ("brand", "female", "male")}
    | {"other": frozenset([OTHER_PRONOUNS]), "person": PERSON, UNSURE: ANY_ROLE},
    "bot": {word: frozenset([word]) for word in ("bot", "human")}
    | {UNSURE: frozenset({"bot", "human"})},
}
# What a word for the other model means, where one column holds both kinds.
IN_ONE_COLUMN = {
    "role": {"bot": UNSURE, "human": "person"},
    "bot": dict.fromkeys(("brand", "female", "male", "other", "person"), "human"),
}
LINES_NAMED, DIGITS_KEPT = 5, 15


class SampleSheet:
    """A labelled sample. The constructor checks all that it can without the dump."""

    def __init__(self, path: Path, log: ReadLog, models: Sequence[ModelInfo]) -> None:
        self._path, self._classes = path, {model.name: classes_of(model) for model in models}
        columns = {SAMPLE, LABEL, *map(column_key, self._classes), *labels.ID_COLUMNS}
        self._tag, self._rows = self._in_drawn_order(labels.label_table(path, columns, log) or [])
        self._accounts: list[tuple[int, str, str]] = []  # The dump's: identity, id and handle.
        self._own_rows: list[int] = []  # Among them, those that are not only reshared.
        self._possible = {
            model: self._read_labels(model, column)
            for model in self._classes
            if (column := column_for(model, self._rows))
        }
        if not self._possible:
            raise FieldmarkError(f'{path} has no labels; fill in its "role" or "bot" column')

    def add(self, account: Account, is_only_reshared: bool) -> None:
        """Add the dump's next account."""
        if not is_only_reshared:
            self._own_rows.append(len(self._accounts))
        self._accounts.append((identity_of(account), account.id, account.screen_name))

    def labels_by_model(self, population: str) -> dict[str, dict[str, SampleLabels]]:
        """Each model's labels, by the populations that they are a sample of.

        The sample is drawn again, and must have the rows' accounts.
        """
        if drawn := self._draw_again(range(len(self._accounts))):
            covered = [OWN, ALL]
        elif drawn := self._draw_again(self._own_rows):
            covered = [OWN]
        else:
            raise self._not_a_sample(
                "it was drawn from other accounts than these. "
                "Give analyze the same files and reading options that labels had"
            )
        if population not in covered:
            raise self._not_a_sample(
                "it leaves out the accounts that are only reshared. "
                "Give --population all to both labels and analyze, or to neither"
            )
        for row, (_, place) in zip(self._rows, drawn, strict=True):
            if not matches_account(row, *self._accounts[place][1:]):
                raise self._not_a_sample(
                    f"the account on line {row.line} is not the one that was drawn. "
                    "Were rows replaced, or only some columns sorted?"
                )
        places = np.array([place for _, place in drawn])
        return {
            model: dict.fromkeys(covered, SampleLabels(places[: len(possible)], possible))
            for model, possible in self._possible.items()
        }

    def _draw_again(self, rows: Sequence[int]) -> list[tuple[SampleTag, int]]:
        """The sample, if it was drawn from the accounts at `rows`."""
        _, size, seed, dump = self._tag
        drawn = draw_sample(rows, lambda row: self._accounts[row][0], size, seed)
        return drawn if len(drawn) == size and drawn[0][0].dump == dump else []

    def _in_drawn_order(self, rows: Sequence[Row]) -> tuple[SampleTag, list[Row]]:
        if not rows or SAMPLE not in rows[0].cells:
            raise self._not_a_sample(
                f'it has no rows with a "{SAMPLE}" column. Run fieldmark labels --sample N'
            )
        by_place: dict[int, Row] = {}
        first = SampleTag.parse(rows[0].cells[SAMPLE])
        for row in rows:
            tag = SampleTag.parse(row.cells[SAMPLE])
            if not (first and tag and tag[1:] == first[1:] and 0 < tag.place <= tag.size):
                raise self._not_a_sample(
                    f'the "{SAMPLE}" cell on line {row.line} is not from the draw'
                )
            if (earlier := by_place.setdefault(tag.place, row)) is not row:
                raise self._not_a_sample(f"line {row.line} repeats line {earlier.line}")
        assert first
        if len(by_place) < first.size:
            raise self._not_a_sample(
                f"it has {len(by_place):,} of the {first.size:,} rows that were drawn. "
                f'Keep them all, and write "{UNSURE}" where you cannot tell'
            )
        return first, [by_place[place] for place in sorted(by_place)]

    def _read_labels(self, model: str, column: str) -> list[frozenset[str]]:
        """The classes that each row allows. Labelling may stop early, as the order is random."""
        words = [parse_label(row.cells[column], column) for row in self._rows]
        while not words[-1]:
            words.pop()
        pairs = list(zip(self._rows, words, strict=False))
        if gaps := sorted(row.line for row, word in pairs if not word):
            lines = ", ".join(map(str, gaps[:LINES_NAMED]))
            more = f" and {len(gaps) - LINES_NAMED:,} more" if len(gaps) > LINES_NAMED else ""
            raise self._not_a_sample(
                f'"{column}" is blank on line {lines}{more}, and filled for rows drawn later. '
                f'Label in the order of "{SAMPLE}", and write "{UNSURE}" where you cannot tell'
            )
        classes = self._classes[model]
        meanings = IN_ONE_COLUMN.get(model, {}) if column == LABEL else {}
        for row, word in pairs:
            if word not in classes and word not in meanings:
                raise FieldmarkError(
                    f'{self._path}:{row.line}: "{column}" is {row.cells[column].strip()[:40]!r}; '
                    f"expected one of {', '.join([*classes, *meanings])}"
                )
        return [classes[meanings.get(word, word)] for word in words]

    def _not_a_sample(self, why: str) -> FieldmarkError:
        return FieldmarkError(
            f"{self._path} cannot correct the shares, which takes a random sample of this dump: "
            f"{why}{'' if why.endswith('?') else '.'} "
            "Any labels can score a model, with fieldmark evaluate --labels"
        )


def classes_of(model: ModelInfo) -> dict[str, frozenset[str]]:
    """The classes that each word allows. A user's own model has its labels as the words."""
    if (usual := CLASSES.get(model.name)) and usual[UNSURE] - {OTHER_PRONOUNS} == set(model.labels):
        return usual
    words = {
        parse_label(label, column_key(model.name)): frozenset([label]) for label in model.labels
    }
    return {UNSURE: frozenset(model.labels)} | words


def column_for(model: str, rows: Sequence[Row]) -> str | None:
    """The column with a model's labels: its own if that is used, or else perhaps `label`."""
    if labels.filled_rows(rows, column_key(model)):
        return column_key(model)
    if model not in CLASSES:
        return None
    words = {parse_label(row.cells.get(LABEL, ""), LABEL) for row in rows} - {"", UNSURE}
    if model == "bot":
        # Beside "brand" and no "bot", "human" means a person, and bots were not looked for.
        return LABEL if "bot" in words or words == {"human"} else None
    are_own_classes = not words & set(labels.WORDS.values())
    if are_own_classes and labels.filled_rows(rows, "bot"):
        return None
    return LABEL if words - {"bot", "human"} else None


def matches_account(row: Row, account_id: str, screen_name: str) -> bool:
    """Whether the row has the account's id or handle. A spreadsheet may have rewritten one."""
    given_id = first_of(row.cells, labels.ID_COLUMNS)
    handle = first_of(row.cells, labels.HANDLE_COLUMNS)
    own_id, own_handle = (parse_id(cell_text(each)) for each in (account_id, screen_name))
    if own_handle and handle.lstrip("@").casefold() == own_handle.lstrip("@").casefold():
        return True
    return same_id(given_id, own_id) and bool(own_id or not own_handle)


def same_id(given: str, own: str) -> bool:
    """Whether `given` may be `own` after a spreadsheet dropped leading zeros or rounded it."""
    if given == own or not own.isdecimal():
        return given == own
    if is_rounded(given):
        number = Decimal(given.replace(",", "."))
        last_digit = int(number.as_tuple().exponent)
    elif given.isdecimal():
        number = Decimal(given)
        last_digit = len(given) - DIGITS_KEPT if not given[DIGITS_KEPT:].strip("0") else 0
    else:
        return False
    return abs(number - Decimal(own)) < Decimal(10) ** max(last_digit, 0)
