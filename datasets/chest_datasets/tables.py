"""CSV files as people save them: any common separator, a title above the header, empty rows."""

import contextlib
import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

from chest_datasets.errors import InputError
from chest_datasets.names import tidy

_SEPARATORS = ",;\t|"
_LINES_BEFORE_HEADER = 20
_UNKNOWN = {"", "na", "n/a", "#n/a", "nan", "null", "unknown", "-", "?"}

Row = tuple[int, dict[str, str]]


class NoHeader(InputError):
    """The table is about something else."""


def read_rows(
    data: bytes, where: str, spellings: Mapping[str, Collection[str]], required: Collection[str]
) -> list[Row]:
    """Each row's line number and its cells by column.

    ``spellings`` lists, for each column wanted, the headings that mean it: lower case, letters
    and digits only. A column that the table lacks is empty in every row.
    """
    try:
        text = data.decode("utf-8-sig")
        for separator in _SEPARATORS:
            stream = io.StringIO(text, newline=None)
            reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
            for header in itertools.islice(reader, _LINES_BEFORE_HEADER):
                found = _find_columns(header, spellings)
                if all(found[column] for column in required):
                    return _rows(reader, header, found, where)
    except UnicodeDecodeError as error:
        raise InputError(f"{where}: is not UTF-8 text; save it as 'CSV UTF-8'") from error
    except csv.Error as error:
        raise InputError(f"{where}: is not a CSV table ({error})") from error
    raise NoHeader(f"{where}: found no header row with the columns {' and '.join(required)}")


def _find_columns(
    header: list[str], spellings: Mapping[str, Collection[str]]
) -> dict[str, list[int]]:
    keys = [re.sub(r"[\W_]", "", heading.casefold()) for heading in header]
    return {
        column: [i for i, key in enumerate(keys) if key == column]
        or [i for i, key in enumerate(keys) if key in accepted]
        for column, accepted in spellings.items()
    }


def _rows(reader: Any, header: list[str], found: dict[str, list[int]], where: str) -> list[Row]:
    for column, places in found.items():
        if len(places) > 1:
            rivals = " and ".join(repr(header[place]) for place in places)
            raise InputError(f"{where}: {rivals} could each be the {column}; name one {column!r}")
    # A column that is absent reads an empty cell that is added to each row.
    width, rows = len(header), []
    positions = [(name, at[0] if at else width) for name, at in found.items()]
    for cells in reader:
        if cells == header or not "".join(cells).strip():
            continue
        if len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"{where}, line {reader.line_num}: {len(cells)} cells under {width} headings; "
                "quote any value that holds the separator"
            )
        cells += [""] * (width + 1 - len(cells))
        row = {name: cells[position].strip() for name, position in positions}
        if "\n" in "".join(row.values()):
            raise InputError(
                f"{where}, line {reader.line_num}: a cell spans lines; is a quote left open?"
            )
        rows.append((reader.line_num, row))
    return rows


def is_unknown(cell: str) -> bool:
    return cell.strip().casefold() in _UNKNOWN


def number(cell: object, name: str) -> float:
    """A measurement, with a decimal point or a decimal comma."""
    text = unicodedata.normalize("NFKC", str(cell)).strip()
    if re.fullmatch(r"[1-9],\d{3}", text):
        raise InputError(
            f"the {name} is {text!r}; write {text.replace(',', '')} or {text.replace(',', '.')}"
        )
    # Thousands are marked by a space, or by whichever mark the decimals do not use.
    plain = re.sub(r"(?<=\d)( (?=\d{3})|,(?=\d{3}\.)|\.(?=\d{3},))", "", text)
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(plain.replace(",", "."))):
            return value
    raise InputError(f"the {name} is {text!r}; expected a number")


def class_name(cell: str) -> str:
    """A typed full stop must not make a class of its own."""
    return plain_number(tidy(cell).rstrip(". "))


def plain_number(cell: str) -> str:
    """Spreadsheets turn 007 into 7 or 7.0, and 1007 into 1,007: still one patient or class."""
    if re.fullmatch(r"[1-9]\d{0,2}([ ,.]\d{3})+", cell):
        return re.sub(r"\D", "", cell)
    whole = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", cell)
    return whole[1] if whole else cell
