"""The numbers fitted after training, which turn logits into an answer."""

from dataclasses import dataclass, field

STATUSES = ("ok", "uncertain", "out_of_scope")
BLANK = -1
"""The ``label``, ``score`` and ``probabilities`` that a graph gives an image that it refuses."""


@dataclass(frozen=True)
class OperatingPoint:
    slope: float
    intercept: float
    """Calibrate the log-odds of disease."""
    subtype_slope: float
    subtype_intercepts: list[float]
    """Calibrate the choice among the diseases."""
    threshold: float
    uncertain_between: list[float]
    """Scores strictly inside this range are marked ``uncertain``."""
    scope_margins: list[float]
    """For each reason to refuse, by how much its logit must beat the in-scope logit."""
    finding_thresholds: list[float] = field(default_factory=list)
    """Only where findings may come together. A detector shows boxes from the same thresholds."""
    suppression_iou: float = 0.5
    voting: bool = False
    """How a detector's overlapping boxes are merged."""
    one_finding: bool = False
    """There is only one finding, so its probability is the score and it has the same threshold."""
