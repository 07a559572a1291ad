"""Text files, tables and workbooks, as spreadsheets in any country save them."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from io import StringIO, TextIOWrapper
from itertools import islice, product
from pathlib import Path
from typing import TextIO

import numpy as np

from ..errors import InputError
from .source import Source
from .streams import open_bytes, text_encoding

_SEPARATORS = ",;\t|"
_HEADER_LINES = 50  # a title may come first
_HEADER_CHARACTERS = 65_536
_CHUNK_ROWS = 50_000
_COULD_BE_THOUSANDS = re.compile(r"-?[1-9]\d?[.,]\d{3}")  # no image is 100,000 pixels wide
_Opener = Callable[[], AbstractContextManager[TextIO]]


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """A text file. A failure to decode it or to parse it as CSV is an `InputError`."""
    encoding = encoding or text_encoding(path)
    try:
        with open_bytes(path) as data, TextIOWrapper(data, encoding, newline="") as file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
    except UnicodeError:
        problem = "the text is not UTF-8, UTF-16 or Windows-1252; save the file as UTF-8"
        raise InputError(path, problem) from None
    except csv.Error as error:
        raise InputError(path, f"is not a table: {error}") from None


class Table:
    """The rows under a header, in a text file or a workbook's sheet.

    Attributes:
        header: the columns' names as written.
        columns: the same without case, spaces and punctuation.
    """

    def __init__(self, source: Source, opener: _Opener, separator: str, header: list[str]) -> None:
        self.source, self.separator, self.header = source, separator, header
        self.columns = _column_names(header)
        self._open = opener
        self._decimal_marks: set[str] = set()

    @classmethod
    def find(cls, source: Source, is_header: Callable[[set[str]], bool]) -> "Table | None":
        """The table that starts at the first line whose column names satisfy `is_header`."""
        # JSON has names between commas too.
        start = source.head[:200].replace(b"\0", b"")
        if source.is_h5 or source.is_torch or source.has_json_line or re.search(rb'\{\W*"', start):
            return None
        openers: dict[str, _Opener]
        if source.is_archive:
            openers = {name: partial(StringIO, text) for name, text in _sheets(source).items()}
        else:
            openers = {"": partial(open_text, source.path, source.encoding)}
        tables = {}
        for name, opener in openers.items():
            with opener() as file:
                lines = re.split("\r\n?|\n", file.read(_HEADER_CHARACTERS))[:_HEADER_LINES]
            for line, separator in product(lines, _SEPARATORS):
                reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
                if is_header(set(_column_names(header := next(reader, [])))):
                    if "\0" in line:
                        raise source.error("is UTF-16 without a byte order mark; save it as UTF-8")
                    tables[name] = cls(source, opener, separator, header)
                    break
        if len(tables) > 1:
            sheets = " and ".join(map(repr, tables))
            raise source.error(f"the sheets {sheets} each hold a table; save one as its own file")
        return next(iter(tables.values()), None)

    def first_value(self, column: int, beside: int | None = None) -> str:
        """The column's cell in the first row where it, or the column `beside`, is filled, or ""."""
        filled = column if beside is None else beside
        return next((row[column].strip() for _, row in self._rows() if row[filled].strip()), "")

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
        if not self.source.is_archive and not self.source.encoding.startswith("utf"):
            self.source.notes.append(
                f"the text is not Unicode, and is read as {self.source.encoding}"
            )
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
        with self._open() as file:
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


def _sheets(source: Source) -> dict[str, str]:
    """Each sheet of a workbook as CSV, by name. Another archive has none."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with open_bytes(source.path) as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        ]
    except CalamineError:
        return {}
    texts = {}
    for sheet in sheets:
        # A workbook stores 7 as 7.0, which is another name.
        csv.writer(text := StringIO()).writerows(
            [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
            for row in sheet.to_python(skip_empty_area=False)
        )
        texts[sheet.name] = text.getvalue()
    return texts


def needs_fourth_decimal(number: float) -> bool:
    """Whether a table that is not separated by commas must write the number as 1.2340."""
    return _COULD_BE_THOUSANDS.fullmatch(str(number)) is not None


def _column_names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell).casefold() for cell in cells]


def _is_number(cell: str) -> bool:
    try:
        np.array([cell], float)
    except ValueError:
        return False
    return True
