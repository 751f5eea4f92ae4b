"""The part of a recipe that says how training images are changed at random."""

from typing import Any

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat


class Augmentation(BaseModel):
    """The largest change of each kind. Zero turns one off."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    field_of_view: tuple[PositiveFloat, PositiveFloat] = (0.75, 1.15)
    """Side of the window, as a share of the frame: below 1 crops, above 1 adds a border."""
    stretch: NonNegativeFloat = 0.18
    shift: NonNegativeFloat = 0.05
    degrees: NonNegativeFloat = 11.0
    shear_degrees: NonNegativeFloat = 0.0
    flip: bool = True
    sharpness: NonNegativeFloat = 1.0
    local_contrast: NonNegativeFloat = 0.6
    gamma: NonNegativeFloat = 0.5
    contrast: NonNegativeFloat = 0.35
    noise: NonNegativeFloat = 0.03


def only(**changes: Any) -> Augmentation:
    """Settings with every other kind of change turned off."""
    off = dict.fromkeys(Augmentation.model_fields, 0) | {"field_of_view": (1, 1)}
    return Augmentation.model_validate(off | changes)
