"""Files that survive a kill."""

import json
import os
from pathlib import Path
from typing import Any


def replace_json(path: Path, content: Any, indent: int | None = None) -> None:
    """KerasTuner writes in place, so a kill at the wrong moment would lose the whole search."""
    partial = path.with_suffix(f".{os.getpid()}.partial")
    partial.write_text(json.dumps(content, indent=indent), encoding="utf-8")
    partial.replace(path)
