"""What a reader must know about the data before trusting a figure."""

from collections.abc import Mapping
from typing import Any

from keras_pneumonia.reporting.pages import METRIC_NAMES, show_difference

_WORRYING_SHARE = 0.05
SYNTHETIC = "Made with synthetic phantoms. These figures say nothing about real patients."
QUICK = "This was a quick trial, measured in Keras. No scope check was trained and no model saved."
FITTED_HERE = (
    "The threshold and calibration were fitted on these same images, so the figures are optimistic."
)


def about_data(
    *, synthetic: bool, without_patient_id: int, left_out: Mapping[str, int]
) -> list[str]:
    notes = [SYNTHETIC] if synthetic else []
    if without_patient_id:
        notes.append(
            f"{without_patient_id:,} images have no patient id. Each picture, with its near "
            "duplicates, counts as one patient; if people appear more than once, the figures are "
            "optimistic and the intervals too narrow."
        )
    return notes + [
        f"Left out: {count:,} images that {reason}." for reason, count in left_out.items() if count
    ]


def alerts(*, scored: int, refused: int, unreadable: int) -> list[str]:
    """What must be read before any figure."""
    found = []
    if refused > _WORRYING_SHARE * scored:
        share = "all" if refused == scored else f"{refused:,} of the"
        found.append(
            f"The model refused {share} {scored:,} images. It gives no answer for those, so the "
            "figures that score every image do not show what it would do in use."
        )
    if unreadable > _WORRYING_SHARE * (scored + unreadable):
        found.append(
            f"{unreadable:,} files could not be read. The figures are for the other {scored:,} "
            "images, which may not be typical."
        )
    return found


def verdict(comparison: Mapping[str, Any], other: str) -> str:
    """What ``evaluation.paired`` found, as a sentence."""
    measure = comparison["by"]
    gap = show_difference(comparison["figures"][measure]["difference"], measure)
    opening = {
        "better": f"This model is better than {other}",
        "worse": f"This model is worse than {other}",
        "cannot tell": f"The data cannot tell whether this model is better than {other}",
    }
    return f"{opening[comparison['verdict']]}. {METRIC_NAMES[measure]}: {gap}."
