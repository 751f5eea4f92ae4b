"""The part of the scope check that reads a DICOM header rather than pixels."""

from typing import Any

from chest_datasets.pixels import Header


def header_objection(header: Header, limits: dict[str, Any]) -> str | None:
    """Why a DICOM header puts its image out of scope, if it does."""
    max_age, modalities, parts = limits["max_age"], limits["modalities"], limits["body_parts"]
    if header.modality and modalities and header.modality not in modalities:
        return f"the DICOM modality is {header.modality}, not one of {', '.join(modalities)}"
    if header.body_part and parts and not any(part in header.body_part for part in parts):
        return f"the DICOM body part is {header.body_part}, not {parts[0]}"
    if header.age is not None and max_age is not None and int(header.age) > max_age:
        return f"the DICOM header gives an age above {max_age} years"
    return None
