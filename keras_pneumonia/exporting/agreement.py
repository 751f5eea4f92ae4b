"""Whether an export answers as the Keras model does."""

from typing import Any

import numpy as np

from keras_pneumonia import tasks
from keras_pneumonia.evaluation.boxes import iou
from keras_pneumonia.runtime.lite import Outputs
from keras_pneumonia.store.card import Card

_SAME_BOX_IOU, _SAME_SCORE = 0.8, 0.05
_ON_THE_LINE = 0.2
"""In log-odds. Any rounding can move a probability this near a threshold across it."""

Agreement = dict[str, Any]


def compare(expected: Outputs, found: Outputs, card: Card) -> Agreement:
    """A decision is the label, the status, the findings and the boxes that are shown.

    ``uncertain`` or a finding may differ only where Keras's own probability is on the line.
    """
    task, point = tasks.named(card.task), card.operating_point
    is_refused = expected["reason"] >= 0
    same = (expected["label"] == found["label"]) & (is_refused == (found["reason"] >= 0))
    may_hesitate = _is_near(expected["score"][:, None], point.uncertain_between).any(axis=1)
    if "findings" in task.answer_fields:
        is_near = _is_near(expected["probabilities"][:, 1:], point.finding_thresholds)
        differs = expected["findings"] != found["findings"]
        same &= is_refused | ~(differs & ~is_near).any(axis=1)
        may_hesitate |= differs.any(axis=1)
    same &= (expected["status"] == found["status"]) | may_hesitate
    if task.has_boxes:  # on a blank image every anchor ties
        same &= is_refused | (_has_partners(expected, found) & _has_partners(found, expected))
    gap = np.nan_to_num(np.abs(expected["score"] - found["score"]), nan=1.0)
    return {
        "images": len(same),
        "decisions": float(same.mean()),
        "largest_score_gap": float(gap.max()),
    }


def _is_near(chances: np.ndarray, thresholds: list[float]) -> np.ndarray:
    def log_odds(values: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(values) - np.log1p(np.negative(values))

    with np.errstate(invalid="ignore"):
        return np.abs(log_odds(chances) - log_odds(thresholds)) < _ON_THE_LINE


def _has_partners(one: Outputs, other: Outputs) -> np.ndarray:
    """For each image: does every box shown have one in ``other`` of nearly its place and score?"""
    is_shown = np.arange(one["box_scores"].shape[1]) < one["count"][:, None]
    is_partner = (
        (iou(one["boxes"], other["boxes"]) >= _SAME_BOX_IOU)
        & (one["box_labels"][:, :, None] == other["box_labels"][:, None])
        & (np.abs(one["box_scores"][:, :, None] - other["box_scores"][:, None]) <= _SAME_SCORE)
    )
    has_no_area = (one["boxes"][..., 2:] <= one["boxes"][..., :2]).any(axis=2)
    return (is_partner.any(axis=2) | ~is_shown | has_no_area).all(axis=1)
