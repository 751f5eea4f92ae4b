"""The part of the scope check that reads a DICOM header rather than pixels."""

import re
import unicodedata
from typing import Any

from chest_datasets.names import is_side_view
from chest_datasets.pixels import Header

NOT_STATED = {"", "UNKNOWN", "UNK", "UNSPECIFIED", "UNDEFINED", "NONE", "NULL", "NA", "OTHER"}
X_RAY = {"CXR", "XRAY", "RX"}
CHEST = re.compile("CXR|THORA|TORA|LUNG|PULMO|POUMON|PECHO|POITRINE|BRUSTKORB|ГРУД|胸")
SPINE = re.compile("(?<!SU)SPIN|LUMB|VERTEB|COLUMN|COLUNA|COLONN|WIRBEL|RACHI|椎")


def header_objection(header: Header, limits: dict[str, Any]) -> str | None:
    """Why a DICOM header puts its image out of scope, if it does.

    Args:
        header: What the file says. A field that is empty or "unknown" objects to nothing.
        limits: ``max_age``, ``modalities`` and ``body_parts``; perhaps ``min_age``, and
            ``frontal``, which by default is true if there are body parts.

    >>> limits = {"max_age": None, "modalities": [], "body_parts": ["CHEST"]}
    >>> header_objection(Header(body_part="CXR", view="LL"), limits)
    'the DICOM view is LL, not a frontal one'
    """
    modalities, parts = limits["modalities"], limits["body_parts"]
    min_age, max_age, frontal = limits.get("min_age"), limits["max_age"], limits.get("frontal")
    if header.for_processing:
        return "the DICOM image is raw detector data (FOR PROCESSING)"
    if modalities and not _is_modality(_plain(header.modality), modalities):
        return f"the DICOM modality is {header.modality}, not one of {', '.join(modalities)}"
    if parts and not _is_body_part(_plain(header.body_part), list(map(_plain, parts))):
        return f"the DICOM body part is {header.body_part}, not {parts[0]}"
    if (parts if frontal is None else frontal) and is_side_view(header.view):
        return f"the DICOM view is {header.view}, not a frontal one"
    if header.age is not None and max_age is not None and header.age >= int(max_age) + 1:
        return f"the DICOM header gives an age above {max_age} years"
    if header.age is not None and min_age is not None and header.age < min_age:
        return f"the DICOM header gives an age below {min_age:g} year{'s' * (min_age != 1)}"
    return None


def _plain(text: str) -> str:
    """Upper-case letters and digits, without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text))).upper()


def _is_modality(stated: str, wanted: list[str]) -> bool:
    return stated in {*NOT_STATED, *wanted} or (stated in X_RAY and bool({"CR", "DX"} & {*wanted}))


def _is_body_part(stated: str, wanted: list[str]) -> bool:
    if stated in NOT_STATED:
        return True
    if SPINE.search(stated) and not any(map(SPINE.search, wanted)):  # as in THORACIC SPINE
        return False
    is_chest = "CHEST" in wanted and CHEST.search(stated)
    return bool(is_chest) or any(part in stated for part in wanted)
