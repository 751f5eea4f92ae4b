"""What the commands return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Outcome:
    """What ``train``, ``calibrate`` and ``evaluate`` return."""

    model: Path | str
    """The version folder, or its URL. ``train --quick`` writes none, and gives its run folder."""
    metrics: dict[str, Any]
    files: list[Any]
    unreadable: dict[str, str]


@dataclass(frozen=True)
class Search:
    """What ``tune`` returns. It is empty in a worker."""

    best: dict[str, Any]
    trials: list[dict[str, Any]]
    files: list[Path]
    unreadable: dict[str, str]
    advice: str = ""
