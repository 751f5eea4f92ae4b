"""``--config`` and the options that change a model's recipe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from chest_datasets.errors import InputError, located
from chest_datasets.json_files import parse_json

Config = str | Path | Mapping[str, Any] | None


def read_config(path: str | Path) -> dict[str, Any]:
    with located(str(path)):
        try:
            settings = parse_json(Path(path).expanduser().read_bytes())
        except OSError as error:
            raise InputError(error.strerror) from error
        if not isinstance(settings, dict):
            raise InputError(f"holds a {type(settings).__name__}; expected one JSON object")
    return settings


def recipe_changes(config: Config, **options: Any) -> tuple[dict[str, Any], str]:
    """The config with the options that were given over it, and what to call that in an error."""
    is_file = isinstance(config, str | Path)
    changes = read_config(config) if isinstance(config, str | Path) else dict(config or {})
    changes |= {name: value for name, value in options.items() if value is not None}
    if str(changes.get("weights")).casefold() == "none" and "weights" in changes:
        changes["weights"] = None
    return changes, str(config) if is_file else "the options"
