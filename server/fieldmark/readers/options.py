"""What a user can say about how input is read."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from fieldmark.common.errors import FieldmarkError

DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    text_column: str = "text"
    columns: Mapping[str, str] = field(default_factory=dict)  # Each field's name or position.
    # What one account is, in a table of posts. By default a row if it has a label, else an author.
    per: Literal["author", "row"] | None = None
    date_order: DateOrder | None = None
    has_header: bool = False  # Whether a table's first row names its columns, however oddly.
    avatars: Path | None = None
    group_by: tuple[str, ...] = ()  # The `column_key`s whose values are kept as groups.
    local_pictures: bool = True  # Whether a table's avatar column may name this machine's files.
    output: Path | None = None  # Not read, even if it lies in an input folder.
    is_earlier_output: Callable[[Path], bool] = lambda _: False  # Nor are these.
    copies: frozenset[str] = frozenset()  # Nor these paths, which repeat an earlier input.
    # By a file's name, the options above that differ for it: its encoding, columns and so on.
    by_file: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def for_file(self, name: str) -> "ReadOptions":
        """The options for one file, or for a sheet such as `a.xlsx[May]`."""
        return replace(self, **self.by_file[name]) if name in self.by_file else self

    def named_in(self, file: str) -> frozenset[str]:
        """The columns that the user named for any of a file's sheets."""
        sheets = (name for name in self.by_file if name.startswith(f"{file}["))
        return self.named.union(*(self.for_file(name).named for name in sheets))

    @cached_property
    def given(self) -> dict[str, str]:
        """The `column_key` for each field that the user set. A position's is its number."""
        text = {} if self.text_column == "text" else {"text": self.text_column}
        return {name: column_key(column) for name, column in {**text, **self.columns}.items()}

    @cached_property
    def named(self) -> frozenset[str]:
        return frozenset(filter(None, self.given.values()))


def check_named_columns(options: ReadOptions, columns: Collection[str]) -> None:
    """Raise if the user named a column that is not there, nor inside one that is."""
    for name, column in options.given.items():
        if column and {column, column.partition(".")[0]}.isdisjoint(columns):
            found = ", ".join(columns)[:300]
            raise FieldmarkError(
                f'there is no "{column}" column for {name}' + f"; found: {found}" * bool(found)
            )


@lru_cache(maxsize=8192)
def column_key(name: str) -> str:
    """A column's name in one spelling, so that `Screen Name` and `screen_name` are the same."""
    return "_".join(name.casefold().replace("-", " ").split())
