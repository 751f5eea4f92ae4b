"""What a reader must know about the data before trusting a figure."""

from collections.abc import Mapping

SYNTHETIC = "Made with synthetic phantoms. These figures say nothing about real patients."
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
