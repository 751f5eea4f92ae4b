"""JSON that people may have edited."""

import json
from collections import Counter
from typing import Any

from chest_datasets.errors import InputError


def parse_json(data: bytes) -> Any:
    """A repeated key is an error, since one of its values would be lost."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        merged = dict(pairs)
        if len(merged) < len(pairs):
            ((repeated, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise ValueError(f"{repeated!r} is set twice")
        return merged

    try:
        return json.loads(data, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid JSON ({error})") from error
