"""Numbers and names as people type them and spreadsheets rewrite them."""

import contextlib
import math
import re
import unicodedata

from chest_datasets.errors import InputError
from chest_datasets.names import tidy

_PLAIN = re.compile(r"[0-9]{1,9}(\.[0-9]+)?")
_UNKNOWN = {"", "na", "n/a", "#n/a", "nan", "null", "unknown", "-", "?"}


def is_unknown(cell: str) -> bool:
    return cell.strip().casefold() in _UNKNOWN


def number(cell: object, name: str) -> float:
    """A measurement, with a decimal point or a decimal comma."""
    if isinstance(cell, str) and _PLAIN.fullmatch(cell):
        return float(cell)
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
    name = tidy(cell).rstrip(". ")
    if re.fullmatch(r"[-\u2212]1([.,]0+)?(e\+?0+)?", name):
        return "-1"
    return plain_number(re.sub(r"^(\d(?:[.,]0+)?)e\+?0+$", r"\1", name))


def plain_number(cell: str) -> str:
    """Spreadsheets turn 007 into 7 or 7.0, and 1007 into 1,007: still one patient or class."""
    if cell.isdigit() and cell[0] != "0":
        return cell
    if re.fullmatch(r"[1-9]\d{0,2}([ ,.]\d{3})+", cell):
        return re.sub(r"\D", "", cell)
    whole = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", cell)
    return whole[1] if whole else cell
