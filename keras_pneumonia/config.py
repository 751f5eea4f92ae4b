"""``--config``: a JSON file of changes to a model's recipe."""

import json
from pathlib import Path
from typing import Any

from chest_datasets.errors import InputError


def read_config(path: str | Path) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        keys = [key for key, _ in pairs]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise ValueError(f"{repeated[0]!r} is set twice")
        return dict(pairs)

    try:
        settings = json.loads(Path(path).read_bytes(), object_pairs_hook=without_repeats)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: is not valid JSON ({error})") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path}: holds a {type(settings).__name__}; expected one JSON object")
    return settings
