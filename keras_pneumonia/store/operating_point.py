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
    unboxed: list[int] = field(default_factory=list)
    """The positions of the findings that a detector learned without boxes, and gives none for."""
    ends_with_other: bool = False
    """The last finding stands for all unnamed ones. It is given only if no named one is found."""
    doubts_unnamed: bool = True
    """A positive image on which no finding passes its threshold is ``uncertain``."""

    @property
    def box_threshold(self) -> float:
        """The score from which a detector shows a box."""
        return next(t for i, t in enumerate(self.finding_thresholds) if i not in self.unboxed)
