"""Recipes: everything that decides how a network is built and trained, as plain data."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from keras_pneumonia.recipes.augmentation import Augmentation
from keras_pneumonia.recipes.detection import Detection

# These weights survive int8; those of timm's newer recipes, such as a1_in1k, do not.
RESNET_18 = "timm/resnet18.tv_in1k"

Step = Literal["equalise", "bilateral", "diffusion", "wavelet", "fuzzy", "bicubic"]
_DicomCode = Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)]


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Head(_Settings):
    hidden: NonNegativeInt = 0
    """Units of a dense layer on the flattened map. With none, the map is averaged instead."""
    dropout: float = Field(default=0.0, ge=0, lt=1)
    sigmoid: bool = False
    """After a dense layer, two classes get one output unit."""
    svr: bool = False
    """After training, support vector regression on the dense layer replaces the output layer."""
    svr_gamma: PositiveFloat = 0.05
    """Times 1 / (features x variance). At 1, unfamiliar images all regress to the mean."""
    bias: bool = False
    centre: bool | None = None
    """Batch-normalise the map before averaging it. By default only for findings."""
    gain: PositiveFloat = 8.0
    """Of a head without a dense layer. Under Adam, it learns this much faster than the trunk."""


class NetworkRecipe(_Settings):
    model: str
    options: dict[str, Any] = {}
    """Keyword arguments of the registry entry's ``build``."""
    weights: str | None = None
    """A Hugging Face repository or a folder. ``None`` trains from scratch."""
    frozen: bool = False
    """Train only the head."""
    head: Head = Head()
    detection: Detection | None = None
    image_size: int = Field(ge=32, le=1024)
    preprocess: list[Step] = []
    standardise: Literal["image", "data", "none"] = "image"
    balance: Literal["weights", "adasyn", "none"] = "weights"
    epochs: PositiveInt
    min_epoch_steps: PositiveInt = 50
    """A small data set is repeated until an epoch has this many steps."""
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat
    schedule: Literal["cosine", "constant", "plateau"] = "cosine"
    patience: PositiveInt | None = None
    """Stop after this many epochs without a better one."""
    keep: Literal["best", "last"] = "best"
    adaptive_dropout: bool = False
    weight_decay: NonNegativeFloat = 0.05
    label_smoothing: float = Field(default=0.05, ge=0, lt=1)
    precision: Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"] = "auto"
    augmentation: Augmentation = Augmentation()

    @model_validator(mode="after")
    def _settings_fit_together(self) -> Self:
        if self.head.svr and not self.head.hidden:
            raise ValueError("an SVR head needs head.hidden above 0")
        if self.frozen and self.detection:
            raise ValueError("a detector is not frozen whole; set options.frozen_stages")
        return self


class HeaderLimits(_Settings):
    """What a DICOM header may say. An empty field, here or in the header, refuses nothing."""

    max_age: int | None = None
    min_age: int | None = None
    modalities: list[_DicomCode] = []
    body_parts: list[_DicomCode] = []


class Recipe(NetworkRecipe):
    task: Literal["binary", "multiclass", "multilabel", "no_healthy"] | None = None
    """A name in ``keras_pneumonia.tasks``. By default, the data's own labels decide."""
    find_chest: bool = True
    """If most training images are frontal chests, use the shipped finder as the scope check."""
    thin_below_age: PositiveFloat | None = None
    """Answers for younger patients are ``uncertain``. Only with the finder."""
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
