"""Tables as people save them: CSV or Excel, any common separator, a title above, empty rows."""

import csv
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from operator import itemgetter

from bs4.dammit import UnicodeDammit

from chest_datasets.errors import InputError
from chest_datasets.names import bare

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm")
MAX_WORKBOOK_BYTES = 2**30
_SEPARATORS = ",;\t|"
_LINES_BEFORE_HEADER = 20
_IMAGE_NAME = re.compile(r".+\.(png|jpe?g|dcm|tiff?|bmp|webp)", re.IGNORECASE)

Row = tuple[int, dict[str, str]]
Spellings = Mapping[str, Collection[str]]
Lines = Iterator[tuple[int, list[str]]]


class NoHeader(InputError):
    """The table is about something else, or its headings are not known."""


@dataclass(frozen=True)
class Table:
    where: str
    """Its path, for messages."""
    headings: list[str]
    """``1``, ``2`` and so on, if the file has none."""
    rows: list[list[str]]
    lines: list[int]

    def column(self, place: int | None) -> list[str]:
        """A column that the table lacks is empty in every row."""
        if place is None:
            return [""] * len(self.rows)
        cells = list(map(str.strip, map(itemgetter(place), self.rows)))
        if "\n" in "".join(cells):
            line = next(n for n, cell in zip(self.lines, cells, strict=True) if "\n" in cell)
            raise InputError(
                f"{self.where}, line {line}: a cell spans lines; is a quote left open?"
            )
        return cells

    def columns(self, spellings: Spellings) -> dict[str, list[str]]:
        found = {name: _places(self.headings, name, other) for name, other in spellings.items()}
        for name, places in found.items():
            if len(places) > 1:
                rivals = listed([self.headings[place] for place in places], " and ")
                raise InputError(f"{self.where}: {rivals} could each be the {name}")
        return {name: self.column(next(iter(at), None)) for name, at in found.items()}

    def only(self, keep: list[bool]) -> "Table":
        rows, lines = itertools.compress(self.rows, keep), itertools.compress(self.lines, keep)
        return Table(self.where, self.headings, list(rows), list(lines))


def listed(names: Collection[str], between: str = ", ", most: int = 40) -> str:
    """Names for a message, cut short if there are many."""
    shown = between.join(repr(name[:60]) for name in itertools.islice(names, most))
    return shown + f" and {len(names) - most:,} more" * (len(names) > most)


def _places(headings: list[str], name: str, others: Collection[str]) -> list[int]:
    keys = list(map(bare, headings))
    exact = [i for i, key in enumerate(keys) if key == name]
    return exact or [i for i, key in enumerate(keys) if key in others]


def has_columns(spellings: Spellings, required: Collection[str]) -> Callable[[list[str]], bool]:
    return lambda cells: all(_places(cells, name, spellings[name]) for name in required)


def read_rows(
    data: bytes, where: str, spellings: Spellings, required: Collection[str]
) -> list[Row]:
    """Each row's line number and its cells by column.

    ``spellings`` lists, for each column wanted, the headings that mean it: lower case, letters
    and digits only. A column that the table lacks is empty in every row.
    """
    table = read_table(data, where, has_columns(spellings, required))
    columns = table.columns(spellings)
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return list(zip(table.lines, rows, strict=True))


def text_of(data: bytes) -> str:
    """As Excel writes it: by its byte-order mark, or else UTF-8, or else Windows-1252."""
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def read_table(data: bytes, where: str, *header_tests: Callable[[list[str]], bool]) -> Table:
    """The table under the first row that passes a test. Earlier tests are tried first."""
    is_workbook = where.casefold().endswith((".xlsx", ".xlsm"))
    try:
        readings = _sheets(data, where) if is_workbook else _separated(text_of(data))
        tops = [list(itertools.islice(lines, _LINES_BEFORE_HEADER)) for lines in readings]
        for is_header in header_tests:
            found = [
                (at, top, rest)
                for top, rest in zip(tops, readings, strict=True)
                for at in [next((i for i, (_, c) in enumerate(top) if is_header(c)), None)]
                if at is not None
            ]
            if len(found) > 1 and is_workbook:
                raise InputError(f"{where}: several sheets list images; save each as its own file")
            if found:
                at, top, rest = max(found, key=lambda one: len(one[1][one[0]][1]) > 1)
                return _table(where, top[at][1], itertools.chain(top[at + 1 :], rest))
        for top, rest in zip(tops, readings, strict=True):
            first = next((cells for _, cells in top if any(cells)), [])
            if len(first) > 1 and any(_IMAGE_NAME.fullmatch(cell.strip()) for cell in first):
                numbers = [str(i + 1) for i in range(len(first))]
                return _table(where, numbers, itertools.chain(top, rest))
    except csv.Error as error:
        raise InputError(f"{where}: is not a CSV table ({error})") from error
    rows = [[cell for cell in cells if cell] for top in tops[:4] for _, cells in top]
    seen = max(rows, key=len, default=[])
    raise NoHeader(
        f"{where}: found no header row that is understood; it has {listed(seen) or 'no text'}"
    )


def _separated(text: str) -> list[Lines]:
    """The text as each separator would part it. Spaces come last, and only part lists."""
    lines = io.StringIO(text, newline=None).readlines()

    def parted(separator: str) -> Lines:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return ((reader.line_num, cells) for cells in reader)

    readings = [parted(separator) for separator in _SEPARATORS if separator in text]
    if set(next((line for line in lines if line.strip()), "")).isdisjoint(_SEPARATORS):
        readings.append(enumerate(map(str.split, lines), 1))
    return readings


def _sheets(data: bytes, where: str) -> list[Lines]:
    import openpyxl  # slow to import

    def text(value: object) -> str:
        is_whole = isinstance(value, float) and value.is_integer()
        return "" if value is None else f"{value:.0f}" if is_whole else str(value)

    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > MAX_WORKBOOK_BYTES:
            raise ValueError(f"it unpacks to over {MAX_WORKBOOK_BYTES:,} bytes")
        sheets: list[Lines] = []
        with warnings.catch_warnings(action="ignore"):  # about styles
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # programs write wrong ones
                rows = [list(map(text, row)) for row in sheet.iter_rows(values_only=True)]
                sheets.append(enumerate(rows, 1))
        return sheets
    except Exception as error:  # a damaged workbook raises a dozen unrelated types
        raise InputError(f"{where}: cannot be read as an Excel workbook ({error})") from error


def _table(where: str, header: list[str], lines: Lines) -> Table:
    width = len(header)
    table = Table(where, [heading.strip() for heading in header], [], [])
    for line, cells in lines:
        if cells == header or not (cells and (cells[0].strip() or "".join(cells).strip())):
            continue
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                raise InputError(
                    f"{where}, line {line}: {len(cells)} cells under {width} headings; "
                    "quote any value that holds the separator"
                )
            cells += [""] * (width - len(cells))
        table.rows.append(cells)
        table.lines.append(line)
    return table
