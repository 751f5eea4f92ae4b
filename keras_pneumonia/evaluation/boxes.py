"""How well boxes are placed: average precision as pycocotools has it, and simpler figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_pneumonia.evaluation.intervals import Statistic, estimate, mean_of, share
from keras_pneumonia.evaluation.scored import Scored

IOUS = (0.1, 0.3, 0.5)
WORKING_IOU = 0.3
"""For the display threshold, and for sensitivity against false boxes."""
_RECALLS = np.linspace(0, 1, 101)
_THRESHOLD_WITHOUT_A_HIT = 0.5


def iou(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(..., boxes, others)."""

    def area(corners: np.ndarray) -> np.ndarray:
        return (corners[..., 2:] - corners[..., :2]).clip(min=0).prod(axis=-1)

    a, b = boxes[..., :, None, :], others[..., None, :, :]
    inner = [np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])]
    both = area(np.concatenate(inner, axis=-1))
    return both / np.maximum(area(a) + area(b) - both, 1e-12)


@dataclass(frozen=True)
class Boxes:
    """Each image's predicted boxes, best first, beside its true ones. Label 0 is padding."""

    scores: np.ndarray
    labels: np.ndarray
    true_labels: np.ndarray
    overlap: np.ndarray
    """(image, predicted, true) IoU, or 0 where the findings differ."""
    unplaced: np.ndarray
    """(image, class): the image has the finding, but no box for it."""

    @classmethod
    def of(cls, scored: Scored, outputs: dict[str, np.ndarray] | None = None) -> "Boxes":
        found, truth = outputs or scored.outputs, scored.box_truth
        labels = found["box_labels"]
        same = (labels[:, :, None] == truth[:, None]) & (truth[:, None] > 0)
        overlap = iou(found["boxes"].astype(float), scored.examples.boxes.astype(float)) * same
        is_boxed = (truth[..., None] == np.arange(len(scored.classes))).any(axis=1)
        return cls(found["box_scores"], labels, truth, overlap, scored.has_finding & ~is_boxed)

    @property
    def counted(self) -> np.ndarray:
        """A box for a finding that is there but was never boxed is neither right nor wrong."""
        return (self.labels > 0) & ~np.take_along_axis(self.unplaced, self.labels, axis=1)

    def hits(self, least_iou: float) -> np.ndarray:
        """In order of score, each box takes the free true box that it overlaps most."""
        images, free = np.arange(len(self.labels)), self.true_labels > 0
        hit = np.zeros_like(self.labels, bool)
        for rank in range(hit.shape[1]):
            overlap = self.overlap[:, rank] * free
            hit[:, rank] = overlap.max(axis=1) >= least_iou
            free[images, overlap.argmax(axis=1)] &= ~hit[:, rank]
        return hit

    def curve(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each score from the top: itself, and the hits and false boxes down to it."""
        order = np.argsort(-self.scores[self.counted], kind="stable")
        hit = self.hits(WORKING_IOU)[self.counted][order]
        return self.scores[self.counted][order], hit.cumsum(), (~hit).cumsum()

    def average_precision(self, label: int, hit: np.ndarray, counted: np.ndarray) -> Statistic:
        image, rank = np.nonzero(counted & (self.labels == label))
        order = np.argsort(-self.scores[image, rank], kind="stable")
        image, is_hit = image[order], hit[image, rank][order]
        wanted = (self.true_labels == label).sum(axis=1)

        def compute(weights: np.ndarray) -> np.ndarray:
            total, found = weights @ wanted, weights[:, image[is_hit]].cumsum(axis=1)
            precision = found / np.maximum(weights[:, image].cumsum(axis=1)[:, is_hit], 1)
            best_from_here = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
            reached = np.searchsorted(_RECALLS, found / total[:, None], "right")
            area = (best_from_here * np.diff(reached, axis=1, prepend=0)).sum(axis=1)
            return np.where(total > 0, area / len(_RECALLS), np.nan)

        return Statistic(compute, wanted > 0)

    def top_overlap(self, labels: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """(image, finding): the IoU of the finding's best-scored box, and whether one is due."""
        images = np.arange(len(self.labels))
        tops = [
            self.overlap[images, is_own.argmax(axis=1)].max(axis=1) * is_own.any(axis=1)
            for is_own in (self.labels == label for label in labels)
        ]
        return np.column_stack(tops), (self.true_labels[..., None] == labels).any(axis=1)


def _per(amounts: np.ndarray, counts: np.ndarray) -> Statistic:
    return Statistic(lambda weights: (weights @ amounts) / (weights @ counts), counts > 0)


def _placement(boxes: Boxes, labels: list[int]) -> dict[str, Statistic]:
    overlap, is_due = boxes.top_overlap(labels)
    due = is_due.sum(axis=1)
    figures = {"mean_iou": _per((overlap * is_due).sum(axis=1), due)}
    for least in IOUS:
        hit, counted = boxes.hits(least), boxes.counted
        each = [boxes.average_precision(label, hit, counted) for label in labels]
        figures[f"ap_{least}"] = mean_of(each)
        figures[f"top_box_{least}"] = _per(((overlap >= least) & is_due).sum(axis=1), due)
        if len(labels) > 1:
            strict = [boxes.average_precision(label, hit, boxes.labels > 0) for label in labels]
            figures[f"strict_ap_{least}"] = mean_of(strict)
    return figures


def measure_boxes(scored: Scored, threshold: float, fixed: list[list[float]]) -> dict[str, Any]:
    """Placement is measured on the images that have boxes, and false boxes on all."""
    boxed = scored[scored.is_boxed]
    labels, patients = (
        np.unique(boxed.box_truth[boxed.box_truth > 0]).tolist(),
        boxed.examples.patient,
    )
    placed, everything = Boxes.of(boxed), Boxes.of(scored)
    numbers = np.tile(np.arange(1, len(fixed) + 1), (len(patients), 1))
    guess = {"boxes": np.array(fixed)[numbers - 1], "box_labels": numbers}
    guessed = Boxes.of(boxed, guess | {"box_scores": np.ones(numbers.shape)})
    shown, hit = everything.counted & (everything.scores >= threshold), everything.hits(WORKING_IOU)
    at_threshold = {
        "sensitivity": _per((shown & hit).sum(axis=1), (scored.box_truth > 0).sum(axis=1)),
        "false_boxes_per_image": _per((shown & ~hit).sum(axis=1), np.ones(len(hit))),
        "healthy_with_a_box": share(shown.any(axis=1), ~scored.diseased),
    }
    return {
        "images": len(patients),
        "patients": len(np.unique(patients)),
        "boxes": int((boxed.box_truth > 0).sum()),
        "threshold": threshold,
        "model": estimate(_placement(placed, labels), patients),
        "fixed_boxes": estimate(_placement(guessed, labels), patients),
        "per_class": {
            scored.classes[label]: {"boxes": int((boxed.box_truth == label).sum())}
            | estimate(_placement(placed, [label]), patients)
            for label in labels
        },
        **estimate(at_threshold, scored.examples.patient),
    }


def display_threshold(scored: Scored) -> float:
    """The score at which the boxes' F1 is highest."""
    scores, hits, false = Boxes.of(scored).curve()
    if not hits.any():
        return _THRESHOLD_WITHOUT_A_HIT
    best = np.argmax(hits / (hits + false + (scored.box_truth > 0).sum()))
    return float(scores[best : best + 2].mean())


def fixed_boxes(boxes: np.ndarray, labels: np.ndarray, findings: int) -> list[list[float]]:
    """The baseline with no model: each finding's mean box, where its boxes are most crowded."""
    result = []
    for label in range(1, findings + 1):
        own = boxes[labels == label][:2000]
        overlap = iou(own, own)
        crowd = own[overlap[overlap.sum(axis=1).argmax()] >= WORKING_IOU] if len(own) else own
        result.append(crowd.mean(axis=0).round(2).tolist() if len(crowd) else [0.0] * 4)
    return [[round(side, 2) for side in box] for box in result]
