"""The last layer before blanking: members' outputs and scope logits to a calibrated answer."""

import dataclasses
from typing import Any

import keras
from keras import ops

from keras_pneumonia.detection.suppression import candidates, suppress
from keras_pneumonia.operating_point import BLANK, STATUSES, OperatingPoint
from keras_pneumonia.pipeline import borders
from keras_pneumonia.tensors import argmax, register

_NEARLY_REFUSED = 1.0
"""An image this many logits or fewer from being refused is marked uncertain."""

Tensors = dict[str, Any]


def _mean(members: list[Any]) -> Any:
    return sum(members) / len(members) if len(members) > 1 else members[0]


def _softmax(logits: Any) -> Any:
    return ops.softmax(logits) if logits.shape[-1] > 1 else ops.ones_like(logits)


@register
class Decision(keras.layers.Layer):
    """For classes that exclude each other. Members give class maps."""

    def __init__(self, point: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.point = OperatingPoint(**point)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "point": dataclasses.asdict(self.point)}

    @staticmethod
    def logits(members: list[Any]) -> Any:
        return ops.mean(_mean(members), axis=(1, 2))

    def call(self, member_maps: list[Any], scope_logits: Any, frame_width: Any) -> Tensors:
        point, logits = self.point, self.logits(member_maps)
        score = ops.sigmoid(point.slope * self.log_odds(logits) + point.intercept)
        positive = score >= point.threshold
        subtype_logits = point.subtype_slope * logits[:, 1:] + ops.array(point.subtype_intercepts)
        shares = self.shares(subtype_logits, score)
        answer = self.places(member_maps, logits, score, frame_width)

        excess = scope_logits[:, 1:] - scope_logits[:, :1] - ops.array(point.scope_margins)
        strangeness = ops.max(excess, axis=1)
        refused = strangeness > 0
        low, high = point.uncertain_between
        close_call = ops.logical_and(score > low, score < high)
        uncertain = ops.logical_or(close_call, strangeness > -_NEARLY_REFUSED)
        if point.finding_thresholds:
            passed = ops.cast(shares >= ops.array(point.finding_thresholds), "int32")
            answer["findings"] = passed
            disagree = ops.not_equal(ops.max(passed, axis=1), ops.cast(positive, "int32"))
            uncertain = ops.logical_or(uncertain, disagree)
        out_of_scope = STATUSES.index("out_of_scope")
        return answer | {
            "probabilities": ops.concatenate([1 - score[:, None], shares], axis=1),
            "score": score,
            "label": ops.where(positive, argmax(subtype_logits) + 1, 0),
            "status": ops.where(refused, out_of_scope, ops.cast(uncertain, "int32")),
            "reason": ops.where(refused, argmax(excess), BLANK),
        }

    def log_odds(self, logits: Any) -> Any:
        return ops.logsumexp(logits[:, 1:], axis=1) - logits[:, 0]

    def shares(self, subtype_logits: Any, score: Any) -> Any:
        return _softmax(subtype_logits) * score[:, None]

    def evidence(self, maps: Any, logits: Any) -> Any:
        """Grad-CAM of the log-odds of disease."""
        shares = _softmax(ops.mean(maps[..., 1:], axis=(1, 2)))[:, None, None]
        return ops.sum(maps[..., 1:] * shares, axis=3) - maps[..., 0]

    def places(self, members: list[Any], logits: Any, score: Any, frame_width: Any) -> Tensors:
        """Heat maps, scaled so that a member's peak is the score."""
        heatmaps = []
        for maps in members:
            evidence = borders.untrim(ops.relu(self.evidence(maps, logits)), frame_width)
            peak = ops.max(evidence, axis=(1, 2), keepdims=True)
            heatmaps.append(evidence / (peak + 1e-6) * score[:, None, None])
        mean = _mean(heatmaps)
        if len(heatmaps) == 1:
            return {"heatmap": mean}
        variance = _mean([ops.square(heatmap - mean) for heatmap in heatmaps])
        return {"heatmap": mean, "heatmap_deviation": ops.sqrt(variance)}


@register
class FindingsDecision(Decision):
    """For findings that may come together. Each logit stands alone; the first is for none."""

    def log_odds(self, logits: Any) -> Any:
        return -logits[:, 0]

    def shares(self, subtype_logits: Any, score: Any) -> Any:
        return ops.sigmoid(subtype_logits)

    def evidence(self, maps: Any, logits: Any) -> Any:
        """Grad-CAM of the strongest finding."""
        point = self.point
        strengths = point.subtype_slope * logits[:, 1:] + ops.array(point.subtype_intercepts)
        is_strongest = ops.cast(strengths >= ops.max(strengths, axis=1, keepdims=True), "float32")
        return ops.sum(maps[..., 1:] * is_strongest[:, None, None], axis=3)


@register
class BoxDecision(FindingsDecision):
    """For detectors. A finding's probability is the score of its best box."""

    @staticmethod
    def logits(members: list[Any]) -> Any:
        best = ops.max(_mean(members)[..., 4:], axis=1)
        return ops.concatenate([-ops.logsumexp(best, axis=1, keepdims=True), best], axis=1)

    def places(self, members: list[Any], logits: Any, score: Any, frame_width: Any) -> Tensors:
        point = self.point
        anchor_logits, boxes = candidates(_mean(members))
        intercepts = ops.array(point.subtype_intercepts)[:, None]
        scores = ops.sigmoid(point.subtype_slope * anchor_logits + intercepts)
        boxes, scores, labels = suppress(scores, boxes, point.suppression_iou, point.voting)
        shown = ops.cast(scores >= point.finding_thresholds[0], "int32")
        return {
            "boxes": borders.untrim_boxes(boxes, frame_width),
            "box_scores": scores,
            "box_labels": labels,
            "count": ops.sum(shown, axis=1),
        }


def decision_for(member: keras.Model, has_findings: bool) -> type[Decision]:
    if len(member.output_shape) == 3:
        return BoxDecision
    return FindingsDecision if has_findings else Decision
