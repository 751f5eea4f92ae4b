"""The last layer before blanking: members' outputs and scope logits to a calibrated answer."""

import dataclasses
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_pneumonia.models.detection.suppression import candidates, suppress
from keras_pneumonia.pipeline import framing
from keras_pneumonia.store.operating_point import BLANK, STATUSES, OperatingPoint
from keras_pneumonia.support.tensors import argmax, register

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

    def call(self, member_maps: list[Any], scope_logits: Any, frame_width: Any = None) -> Tensors:
        logits = self.logits(member_maps)
        answer, uncertain = self.diagnose(logits)
        answer |= self.places(member_maps, logits, answer["score"], frame_width)
        excess = scope_logits[:, 1:] - scope_logits[:, :1] - ops.array(self.point.scope_margins)
        strangeness = ops.max(excess, axis=1)
        refused = strangeness > 0
        uncertain = ops.logical_or(uncertain, strangeness > -_NEARLY_REFUSED)
        out_of_scope = STATUSES.index("out_of_scope")
        return answer | {
            "status": ops.where(refused, out_of_scope, ops.cast(uncertain, "int32")),
            "reason": ops.where(refused, argmax(excess), BLANK),
        }

    def diagnose(self, logits: Any) -> tuple[Tensors, Any]:
        """The label, score and probabilities; and whether they are too close to call."""
        point = self.point
        score = ops.sigmoid(point.slope * self.log_odds(logits) + point.intercept)
        subtype_logits = self.scaled(logits[:, 1:])
        shares = self.shares(subtype_logits, score)
        answer = {
            "probabilities": ops.concatenate([1 - score[:, None], shares], axis=1),
            "score": score,
            "label": ops.where(score >= point.threshold, argmax(subtype_logits) + 1, 0),
        }
        return answer, self.is_close_call(score)

    def scaled(self, logits: Any) -> Any:
        return self.point.subtype_slope * logits + ops.array(self.point.subtype_intercepts)

    def is_close_call(self, score: Any) -> Any:
        low, high = self.point.uncertain_between
        return ops.logical_and(score > low, score < high)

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
            evidence = ops.relu(self.evidence(maps, logits))
            if frame_width is not None:
                evidence = framing.untrim(evidence, frame_width)
            peak = ops.max(evidence, axis=(1, 2), keepdims=True)
            heatmaps.append(evidence / (peak + 1e-6) * score[:, None, None])
        mean = _mean(heatmaps)
        if len(heatmaps) == 1:
            return {"heatmap": mean}
        variance = _mean([ops.square(heatmap - mean) for heatmap in heatmaps])
        return {"heatmap": mean, "heatmap_deviation": ops.sqrt(variance)}


def _of_strongest(maps: Any, strengths: Any) -> Any:
    is_strongest = ops.cast(strengths >= ops.max(strengths, axis=1, keepdims=True), "float32")
    return ops.sum(maps * is_strongest[:, None, None], axis=3)


@register
class LikeliestDecision(Decision):
    """For classes of which none is healthy. The score is the likeliest one's probability."""

    def diagnose(self, logits: Any) -> tuple[Tensors, Any]:
        probabilities = ops.softmax(self.scaled(logits))
        score = ops.max(probabilities, axis=1)
        answer = {"probabilities": probabilities, "score": score, "label": argmax(probabilities)}
        return answer, self.is_close_call(score)

    def evidence(self, maps: Any, logits: Any) -> Any:
        """Grad-CAM of the likeliest class against the average class."""
        return _of_strongest(maps, self.scaled(logits)) - ops.mean(maps, axis=3)


@register
class FindingsDecision(Decision):
    """For findings that may come together. Each logit stands alone; the first is for none."""

    def diagnose(self, logits: Any) -> tuple[Tensors, Any]:
        answer, uncertain = super().diagnose(logits)
        chances, thresholds = answer["probabilities"][:, 1:], self.point.finding_thresholds
        passed = ops.cast(chances >= ops.array(thresholds), "int32")
        if self.point.ends_with_other:
            named, is_positive = passed[:, :-1], ops.cast(answer["label"] > 0, "int32")
            is_named = ops.max(named, axis=1)
            likeliest = argmax(chances[:, :-1] * ops.cast(named, "float32")) + 1
            answer["label"] = is_positive * ops.where(is_named > 0, likeliest, len(thresholds))
            passed = ops.concatenate([named, (is_positive * (1 - is_named))[:, None]], axis=1)
        conflicts = ops.not_equal if self.point.doubts_unnamed else ops.greater
        disagree = conflicts(ops.max(passed, axis=1), ops.cast(answer["label"] > 0, "int32"))
        return answer | {"findings": passed}, ops.logical_or(uncertain, disagree)

    def log_odds(self, logits: Any) -> Any:
        return -logits[:, 0]

    def shares(self, subtype_logits: Any, score: Any) -> Any:
        return score[:, None] if self.point.one_finding else ops.sigmoid(subtype_logits)

    def evidence(self, maps: Any, logits: Any) -> Any:
        """Grad-CAM of the strongest finding."""
        return _of_strongest(maps[..., 1:], self.scaled(logits[:, 1:]))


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
        # Not ops.sigmoid, whose result the int8 converter rounds to 256 steps.
        scores = ops.exp(-ops.softplus(-(point.subtype_slope * anchor_logits + intercepts)))
        if point.unboxed:
            is_boxed = np.isin(np.arange(scores.shape[1]), point.unboxed, invert=True)
            scores *= is_boxed[:, None].astype(np.float32)
        boxes, scores, labels = suppress(scores, boxes, point.suppression_iou, point.voting)
        shown = ops.cast(scores >= point.box_threshold, "int32")
        return {
            "boxes": boxes if frame_width is None else framing.untrim_boxes(boxes, frame_width),
            "box_scores": scores,
            "box_labels": labels,
            "count": ops.sum(shown, axis=1),
        }
