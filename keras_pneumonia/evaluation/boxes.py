"""How well boxes are placed: average precision as pycocotools has it, and simpler figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from chest_datasets.names import tidy
from keras_pneumonia.evaluation.intervals import (
    Measure,
    Proportion,
    Statistic,
    average,
    estimate,
    mean_of,
    share,
)
from keras_pneumonia.evaluation.scored import Scored

IOUS = (0.1, 0.3, 0.5)
WORKING_IOU = 0.3
"""For the display threshold, and for sensitivity against false boxes."""
FALSE_BOX_RATES = (0.125, 0.25, 0.5, 1, 2, 4)
"""False boxes an image, at which the FROC curve is read."""
_RSNA_FINDING = "lung opacity"
_RSNA_IOUS = np.arange(0.4, 0.76, 0.05)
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
    """(image, class): the image has the finding without a box for it, or may have it."""

    @classmethod
    def of(cls, scored: Scored, outputs: dict[str, np.ndarray] | None = None) -> "Boxes":
        found, truth = outputs or scored.outputs, scored.box_truth
        labels = found["box_labels"]
        same = (labels[:, :, None] == truth[:, None]) & (truth[:, None] > 0)
        overlap = iou(found["boxes"].astype(float), scored.examples.boxes.astype(float)) * same
        is_boxed = (truth[..., None] == np.arange(len(scored.classes))).any(axis=1)
        return cls(found["box_scores"], labels, truth, overlap, (scored.findings != 0) & ~is_boxed)

    @property
    def counted(self) -> np.ndarray:
        """A box of a finding whose true place is not known is neither right nor wrong."""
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
        # How many of each image's boxes come before each hit, or are it.
        ahead = np.zeros((len(wanted), is_hit.sum() + 1))
        np.add.at(ahead, (image, is_hit.cumsum() - is_hit), 1)
        ahead = ahead[:, :-1].cumsum(axis=1)

        def compute(weights: np.ndarray) -> np.ndarray:
            total, found = weights @ wanted, weights[:, image[is_hit]].cumsum(axis=1)
            precision = found / np.maximum(weights @ ahead, 1)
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


def mean_average_precision(boxes: Boxes, labels: list[int], least_iou: float) -> Statistic:
    hit, counted = boxes.hits(least_iou), boxes.counted
    return mean_of([boxes.average_precision(label, hit, counted) for label in labels])


def _placement(boxes: Boxes, labels: list[int]) -> dict[str, Measure]:
    overlap, is_due = boxes.top_overlap(labels)
    due = is_due.sum(axis=1)
    figures: dict[str, Measure] = {"mean_iou": average((overlap * is_due).sum(axis=1), due)}
    for least in IOUS:
        figures[f"ap_{least}"] = mean_average_precision(boxes, labels, least)
        figures[f"top_box_{least}"] = Proportion(((overlap >= least) & is_due).sum(axis=1), due)
        if len(labels) > 1:
            hit = boxes.hits(least)
            strict = [boxes.average_precision(label, hit, boxes.labels > 0) for label in labels]
            figures[f"strict_ap_{least}"] = mean_of(strict)
    return figures


def _froc(boxes: Boxes) -> dict[str, Measure]:
    """The share of true boxes that are found before false ones pass each rate."""
    hit, due = boxes.hits(WORKING_IOU), (boxes.true_labels > 0).sum(axis=1)
    false = np.sort(boxes.scores[boxes.counted & ~hit])[::-1]
    figures: dict[str, Measure] = {}
    for rate in FALSE_BOX_RATES:
        allowed = int(rate * len(due))
        cut = false[allowed] if allowed < len(false) else -np.inf
        figures[f"{rate:g}"] = Proportion((hit & (boxes.scores > cut)).sum(axis=1), due)
    return figures


def rsna_score(boxes: Boxes, label: int, threshold: float) -> Statistic:
    """The RSNA challenge's metric: each image's TP / (TP + FP + FN), over IoU 0.4 to 0.75.

    An image with neither a true box nor a shown one does not count.
    """
    shown = (boxes.labels == label) & (boxes.scores >= threshold)
    both = shown.sum(axis=1) + (boxes.true_labels == label).sum(axis=1)
    found = np.array([(boxes.hits(least + 1e-9) & shown).sum(axis=1) for least in _RSNA_IOUS])
    counts = (both > 0) & ~boxes.unplaced[:, label]
    return average((found / np.maximum(both - found, 1)).mean(axis=0) * counts, counts * 1.0)


def boxed_labels(scored: Scored) -> list[int]:
    return np.unique(scored.box_truth[scored.box_truth > 0]).tolist()


def measure_boxes(scored: Scored, threshold: float, fixed: list[list[float]]) -> dict[str, Any]:
    """Over every image whose truth is known, so that a box on a healthy one costs.

    Args:
        scored: Images of which at least one has a true box.
        threshold: The score from which a box is shown.
        fixed: The baseline's box for each finding.
    """
    labels, patients, boxes = boxed_labels(scored), scored.examples.patient, Boxes.of(scored)
    boxed = scored[scored.box_truth.sum(axis=1) > 0]
    numbers = np.tile(np.arange(1, len(fixed) + 1), (len(patients), 1))
    guess = {"boxes": np.array(fixed)[numbers - 1], "box_labels": numbers}
    guessed = Boxes.of(scored, guess | {"box_scores": np.ones(numbers.shape)})
    shown, hit = boxes.counted & (boxes.scores >= threshold), boxes.hits(WORKING_IOU)
    at_threshold: dict[str, Measure] = {
        "sensitivity": Proportion((shown & hit).sum(axis=1), (scored.box_truth > 0).sum(axis=1)),
        "false_boxes_per_image": average((shown & ~hit).sum(axis=1), np.ones(len(hit)), np.inf),
        "healthy_with_a_box": share(shown.any(axis=1), ~scored.diseased),
    }
    for label in labels:
        if tidy(scored.classes[label]) == _RSNA_FINDING:
            at_threshold["rsna_score"] = rsna_score(boxes, label, threshold)
    return {
        "images": len(boxed),
        "patients": len(np.unique(boxed.examples.patient)),
        "boxes": int((scored.box_truth > 0).sum()),
        "threshold": threshold,
        "model": estimate(_placement(boxes, labels), patients),
        "boxed_images_only": estimate(_placement(Boxes.of(boxed), labels), boxed.examples.patient),
        "fixed_boxes": estimate(_placement(guessed, labels), patients),
        "per_class": {
            scored.classes[label]: {"boxes": int((scored.box_truth == label).sum())}
            | estimate(_placement(boxes, [label]), patients)
            for label in labels
        },
        "froc": estimate(_froc(boxes), patients),
        **estimate(at_threshold, patients),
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
