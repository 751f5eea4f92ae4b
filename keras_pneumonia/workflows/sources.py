"""``--data``, with the options that say how to read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, Unpack

from chest_datasets.catalog import Catalog
from chest_datasets.errors import InputError
from chest_datasets.reading import Reading
from keras_pneumonia.support.console import say

Sources = str | Path | Sequence[str | Path]
Pairs = str | Sequence[str] | Mapping[str, str | Sequence[str]]
"""As on the command line (``"OLD=NEW"``, or a list of those), or as a dictionary."""


class ReadingOptions(TypedDict, total=False):
    """``--column``, ``--where``, ``--label`` and ``--allow-missing``."""

    column: Pairs
    where: Pairs
    label: Pairs
    allow_missing: bool


@dataclass(frozen=True)
class Data:
    sources: Sources
    reading: Reading

    @classmethod
    def of(cls, sources: Sources, **options: Unpack[ReadingOptions]) -> "Data":
        if unknown := sorted(options.keys() - ReadingOptions.__annotations__.keys()):
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
        columns = _pairs("--column", "ROLE=HEADING", options.get("column", ()))
        where = _pairs("--where", "HEADING=A,B", options.get("where", ()))
        labels = _pairs("--label", "OLD=NEW", options.get("label", ()))
        reading = Reading(
            {role.casefold(): str(heading) for role, heading in columns.items()},
            {key: v.split(",") if isinstance(v, str) else list(v) for key, v in where.items()},
            {old: str(new) for old, new in labels.items()},
            options.get("allow_missing", False),
        )
        return cls(sources, reading)

    def open(self, healthy: str | bool | None = None, quiet: bool = False) -> Catalog:
        """List the images, and say how the source was understood."""
        from chest_datasets.sources import open_source

        catalog = open_source(self.sources, self.reading)
        for line in [] if quiet else catalog.describe(healthy):
            say(line)
        return catalog


def _pairs(option: str, form: str, given: Pairs) -> dict[str, str | Sequence[str]]:
    if isinstance(given, Mapping):
        return dict(given)
    pairs: dict[str, str | Sequence[str]] = {}
    for text in [given] if isinstance(given, str) else given:
        key, equals, value = map(str.strip, text.partition("="))
        if not (key and equals):
            raise InputError(f"{option} is {text!r}; expected {form}")
        if pairs.setdefault(key, value) != value:
            raise InputError(f"{option} is given twice for {key!r}; expected one {form}")
    return pairs
