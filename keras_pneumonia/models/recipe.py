"""Recipes: everything that decides how a network is built and trained, as plain data."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
)

from keras_pneumonia.pipeline.augment import Augmentation

_DicomCode = Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)]


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class NetworkRecipe(_Settings):
    model: str
    options: dict[str, Any] = {}
    """Keyword arguments of the registry entry's ``build``."""
    weights: str | None = None
    """A Hugging Face repository or a folder. ``None`` trains from scratch."""
    image_size: int = Field(ge=32, le=1024)
    epochs: PositiveInt
    min_epoch_steps: PositiveInt = 50
    """A small data set is repeated until an epoch has this many steps."""
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat = 0.05
    label_smoothing: float = Field(default=0.05, ge=0, lt=1)
    precision: Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"] = "auto"
    augmentation: Augmentation = Augmentation()


class HeaderLimits(_Settings):
    """What a DICOM header may say. An empty field, here or in the header, refuses nothing."""

    max_age: int | None = None
    modalities: list[_DicomCode] = []
    body_parts: list[_DicomCode] = []


class Recipe(NetworkRecipe):
    members: PositiveInt = 1
    """More than one trains an ensemble."""
    teachers: list[NetworkRecipe] = []
    """Networks that train first, to be imitated and then dropped."""
    scope: NetworkRecipe
    """The small network that decides whether an image is of the kind trained on."""
    refuse_reason: str = "the image is of a kind that the model was trained to refuse"
    header_limits: HeaderLimits = HeaderLimits()
    credits: list[str] = []
    """Added to the card, for data that the command cannot recognise."""
