"""What the user says about a source, where the source does not say it itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

BOX_ROLES = ("xmin", "ymin", "xmax", "ymax", "width", "height")
ROLES = (
    *("file", "label", "findings", "patient", "split", "age", "sex", "view", "site", "reader"),
    *BOX_ROLES,
)


@dataclass(frozen=True)
class Reading:
    """How to read a source. The defaults read it as it stands.

    >>> Reading(columns={"label": "Report"}, where={"view": ["PA", "AP"]}).allow_missing
    False
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    """For some of ``ROLES``, the heading of its column; ``""`` if no column has that role."""
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Keep only the rows that have one of these values under each heading."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """A new name for a class or finding; ``""`` leaves it out."""
    allow_missing: bool = False
    """Leave out and count the rows whose image or label is missing, instead of stopping."""
