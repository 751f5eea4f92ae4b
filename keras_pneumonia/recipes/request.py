"""What a user asks of a recipe: a model's name, ``--recipe``, ``--config`` and other options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chest_datasets.errors import InputError, located
from chest_datasets.json_files import parse_json
from chest_datasets.names import tidy

Config = str | Path | Mapping[str, Any] | None
NO_HEALTHY = "no_healthy"


@dataclass(frozen=True)
class RecipeRequest:
    model: str | None = None
    preset: str = "default"
    changes: Mapping[str, Any] = field(default_factory=dict)
    origin: str = "the options"
    """What to call ``changes`` in an error message."""

    @classmethod
    def of(
        cls,
        model: str | None,
        preset: str,
        config: Config,
        no_healthy: bool = False,
        **options: Any,
    ) -> "RecipeRequest":
        """Options that were given win over the config."""
        if no_healthy:
            if options.get("task") not in (None, "multiclass"):
                raise InputError(
                    f"--task {options['task']} needs a healthy class; drop --no-healthy"
                )
            options["task"] = NO_HEALTHY
        is_file = isinstance(config, str | Path)
        changes = _read_config(config) if isinstance(config, str | Path) else dict(config or {})
        changes |= {name: value for name, value in options.items() if value is not None}
        if str(changes.get("weights")).casefold() == "none" and "weights" in changes:
            changes["weights"] = None
        if not model and str(changes.get("model")).endswith(".py"):
            raise InputError(f"a config runs no code; pass {changes['model']} as --model")
        named = model or changes.get("model")
        origin = str(config) if is_file else cls.origin
        return cls(model_name(named) if named else None, preset, changes, origin)

    def healthy(self, named: str | None) -> str | bool | None:
        """``--healthy``, or ``False`` if no class is healthy."""
        return False if self.changes.get("task") == NO_HEALTHY else named


def model_name(text: object) -> str:
    """A name in any letter case, or a Python file's path as it is."""
    return str(text) if str(text).endswith(".py") else tidy(str(text))


def listed_models(models: str | Sequence[str | Path]) -> dict[str, RecipeRequest]:
    """``compare --models``: a request for each name, Python file or config, by what to call it."""
    entries = {}
    for item in models.split(",") if isinstance(models, str) else map(str, models):
        if item := item.strip():
            is_config = item.casefold().endswith(".json")
            name = tidy(Path(item).stem if is_config or item.endswith(".py") else item)
            own = RecipeRequest.of(
                *((None, "default", item) if is_config else (item, "default", None))
            )
            if name in entries or not own.model:
                raise InputError(
                    f"{item}: is listed twice" if own.model else f"{item}: names no model"
                )
            entries[name] = own
    if not entries:
        raise InputError("--models is empty; expected names such as swift,zoocnn,svm")
    return entries


def _read_config(path: str | Path) -> dict[str, Any]:
    with located(str(path)):
        try:
            settings = parse_json(Path(path).expanduser().read_bytes())
        except OSError as error:
            raise InputError(error.strerror) from error
        if not isinstance(settings, dict):
            raise InputError(f"holds a {type(settings).__name__}; expected one JSON object")
    return settings
