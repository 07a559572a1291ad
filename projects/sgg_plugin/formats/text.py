"""Text files and tables, as spreadsheets in any country save them."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from ..errors import InputError
from .source import NOT_UTF8, Source

_SEPARATORS = ",;\t|"
_HEADER_LINES = 50  # a title may come first
_CHUNK_ROWS = 50_000
_COULD_BE_THOUSANDS = re.compile(r"-?[1-9]\d?[.,]\d{3}")  # no image is 100,000 pixels wide


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """A text file. A failure to decode it or to parse it as CSV is an `InputError`."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeError:
        raise InputError(path, NOT_UTF8) from None
    except csv.Error as error:
        raise InputError(path, f"is not a table: {error}") from None


class Table:
    """The rows under a header. Column names ignore case, spaces and punctuation."""

    def __init__(self, source: Source, separator: str, columns: list[str]) -> None:
        self.source, self.separator, self.columns = source, separator, columns
        self._decimal_marks: set[str] = set()

    @classmethod
    def find(cls, source: Source, is_header: Callable[[set[str]], bool]) -> "Table | None":
        """The table that starts at the first line whose column names satisfy `is_header`."""
        # JSON has names between commas too.
        if source.has_json_line or re.search(rb'\{\W*"', source.head[:200]):
            return None
        for line in source.head.splitlines()[:_HEADER_LINES]:
            text = line.decode(errors="replace")
            for separator in _SEPARATORS:
                columns = _column_names(next(csv.reader([text], delimiter=separator), []))
                if is_header(set(columns)):
                    return cls(source, separator, columns)
        return None

    def column(self, *names: str) -> int | None:
        """The position of the first of these columns that the table has."""
        for name in names:
            if self.columns.count(name) > 1:
                raise self.source.error(f"two columns are named {name}")
            if name in self.columns:
                return self.columns.index(name)
        return None

    def chunks(self) -> Iterator[tuple[list[int], list[list[str]]]]:
        """Line numbers and rows, many at a time. Each row has a cell for every column."""
        rows = self._rows()
        while chunk := list(islice(rows, _CHUNK_ROWS)):
            yield [line for line, _ in chunk], [row for _, row in chunk]

    def numbers(self, lines: list[int], rows: list[list[str]]) -> list[list[float]]:
        """Rows of equal length as numbers, with NaN for an empty cell."""
        cells = [cell.strip() or "nan" for row in rows for cell in row]
        columns = len(rows[0])
        if self.separator != "," or "," in "".join(cells):
            cells = self._with_decimal_points(cells, lambda index: lines[index // columns])
        try:
            return np.array(cells, float).reshape(-1, columns).tolist()
        except ValueError:
            index = next(index for index, cell in enumerate(cells) if not _is_number(cell))
            self.source.record = f"line {lines[index // columns]}"
            raise self.source.error(
                f"{rows[index // columns][index % columns]!r} is not a number"
            ) from None

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        count = len(self.columns)
        with open_text(self.source.path) as file:
            reader = csv.reader(file, delimiter=self.separator, skipinitialspace=True)
            header = next((row for row in reader if _column_names(row) == self.columns), None)
            if header is None:
                raise self.source.error("a quotation mark is left open above the header")
            last_line = reader.line_num
            for row in reader:
                line, last_line = last_line + 1, reader.line_num
                if row == header or not "".join(row).strip():
                    continue
                if line < last_line or len(row) > count:
                    self._check_shape(row, line)
                yield line, row if len(row) >= count else row + [""] * (count - len(row))

    def _check_shape(self, row: list[str], line: int) -> None:
        self.source.record, count = f"line {line}", len(self.columns)
        if any(cell.partition("\n")[2].count(self.separator) > 1 for cell in row):
            raise self.source.error("a quotation mark is left open, and swallows the next rows")
        if "".join(row[count:]).strip():
            raise self.source.error(
                f"the row has {len(row)} cells, but the header has {count}; "
                f"a cell that contains {self.separator!r} needs quotation marks"
            )

    def _with_decimal_points(self, cells: list[str], line_of: Callable[[int], int]) -> list[str]:
        """The cells with decimal points. The file's other numbers tell what 1,234 means."""
        ambiguous = {
            index for index, cell in enumerate(cells) if _COULD_BE_THOUSANDS.fullmatch(cell)
        }
        unambiguous = "".join(cell for index, cell in enumerate(cells) if index not in ambiguous)
        self._decimal_marks |= {mark for mark in ".," if mark in unambiguous}
        for index in sorted(ambiguous):
            if self._decimal_marks != {cells[index][-4]}:
                self.source.record = f"line {line_of(index)}"
                raise self.source.error(
                    f"{cells[index]!r} could have a decimal mark or a thousands separator; "
                    "save the numbers without thousands separators, or with other than 3 decimals"
                )
        return [cell.replace(",", ".") for cell in cells]


def _column_names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell).casefold() for cell in cells]


def _is_number(cell: str) -> bool:
    try:
        np.array([cell], float)
    except ValueError:
        return False
    return True
