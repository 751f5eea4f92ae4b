import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from chest_datasets.examples import Examples
from keras_pneumonia.evaluation.boxes import (
    IOUS,
    Boxes,
    display_threshold,
    measure_boxes,
    rsna_score,
)
from keras_pneumonia.evaluation.scored import Scored

CLASSES = ["normal", "mass", "nodule"]
LEFT, RIGHT = [0, 0, 0.4, 0.4], [0.6, 0.6, 1, 1]


def scored(labels, true_boxes, true_labels, boxes, scores, found):
    blank = np.full(len(labels), "")
    names = np.array(["", *CLASSES[1:]])[true_labels]
    facts = np.arange(len(labels)), *[blank] * 6, np.array(true_boxes), names
    outputs = {"boxes": boxes, "box_scores": scores, "box_labels": found}
    outputs = {name: np.array(values) for name, values in outputs.items()}
    return Scored(Examples(blank, np.array(labels), *facts), CLASSES, "normal", outputs)


def coco(boxes, labels, scores, images):
    data, annotations = COCO(), []
    for number, image in enumerate(images):
        for box, label, score in zip(boxes[image], labels[image], scores[image], strict=True):
            corner, sides = box[:2].tolist(), (box[2:] - box[:2]).tolist()
            one = {"image_id": number, "category_id": int(label), "bbox": corner + sides}
            facts = {"id": len(annotations) + 1, "area": 1, "iscrowd": 0, "score": score}
            annotations += [one | facts] * bool(label)
    data.dataset = {"annotations": annotations, "categories": [{"id": 1}, {"id": 2}]}
    data.dataset["images"] = [{"id": number} for number in range(len(images))]
    data.createIndex()
    return data


@given(st.integers(0, 10_000))
def test_average_precision_equals_pycocotools_also_in_a_resample(seed):
    random = np.random.default_rng(seed)

    def boxes(count):
        corners = random.uniform(0, 0.3, (12, count, 2))
        return np.concatenate([corners, corners + random.uniform(0.2, 0.5, corners.shape)], axis=2)

    truth, true_labels = (
        boxes(3),
        np.column_stack([np.arange(12) % 2 + 1, random.integers(0, 3, (12, 2))]),
    )
    found, labels, scores = (
        boxes(8),
        random.integers(0, 3, (12, 8)),
        -np.sort(-random.random((12, 8))),
    )
    ours = Boxes.of(scored(["other"] * 12, truth, true_labels, found, scores, labels))
    weights = np.r_[1, 1, random.integers(0, 2, 10)]
    images = np.flatnonzero(weights)
    with contextlib.redirect_stdout(None):
        theirs = COCOeval(
            coco(truth, true_labels, true_labels, images),
            coco(found, labels, scores, images),
            "bbox",
        )
        theirs.params.iouThrs = np.array(IOUS)
        theirs.evaluate()
        theirs.accumulate()
    expected = theirs.eval["precision"][..., 0, -1].mean(axis=1)
    for (level, column), value in np.ndenumerate(expected):
        statistic = ours.average_precision(column + 1, ours.hits(IOUS[level]), ours.counted)
        assert statistic.compute(weights[None] * 1.0)[0] == pytest.approx(value, abs=1e-6)


def test_figures_by_hand():
    """The best-scored nodule is on an image that lists a nodule without a box."""
    half = [0, 0, 0.4, 0.16]
    answers = scored(
        ["mass|nodule", "nodule", "normal"],
        [[LEFT], [RIGHT], [[0] * 4]],
        [[1], [2], [0]],
        [[RIGHT, half], [RIGHT, LEFT], [LEFT, LEFT]],
        [[0.9, 0.8], [0.7, 0.1], [0.3, 0]],
        [[2, 1], [2, 1], [1, 0]],
    )
    assert display_threshold(answers) == pytest.approx(0.5)
    figures = measure_boxes(answers, 0.2, [LEFT, LEFT])
    model = {name: estimate["value"] for name, estimate in figures["model"].items()}
    assert (model["ap_0.3"], model["strict_ap_0.3"], model["ap_0.5"]) == (1, 0.75, 0.5)
    assert (model["top_box_0.3"], model["top_box_0.5"]) == (1, 0.5)
    assert model["mean_iou"] == pytest.approx(0.7)
    assert figures["fixed_boxes"]["top_box_0.5"]["value"] == 0.5
    assert figures["false_boxes_per_image"]["value"] == pytest.approx(1 / 3)
    assert (figures["images"], figures["healthy_with_a_box"]["value"]) == (2, 1)


def test_a_box_on_a_healthy_film_costs_precision():
    answers = scored(
        ["mass", "mass", "normal"],
        [[LEFT], [LEFT], [[0] * 4]],
        [[1], [1], [0]],
        [[LEFT]] * 3,
        [[0.5], [0.95], [0.9]],
        [[1]] * 3,
    )
    figures = measure_boxes(answers, 0.2, [LEFT, LEFT])
    assert figures["boxed_images_only"]["ap_0.5"]["value"] == 1
    assert figures["model"]["ap_0.5"]["value"] == pytest.approx((51 + 50 * 2 / 3) / 101)
    assert [figures["froc"][rate]["value"] for rate in ("0.25", "0.5")] == [0.5, 1]


def test_the_rsna_metric_by_hand():
    """An IoU of 0.625 passes five of the eight levels. A healthy film counts only with a box."""
    answers = scored(
        ["mass", "normal", "normal"],
        [[LEFT, RIGHT], *[[[0] * 4] * 2] * 2],
        [[1, 1], [0, 0], [0, 0]],
        [[[0, 0, 0.4, 0.25]], [LEFT], [LEFT]],
        [[0.9], [0.8], [0.1]],
        [[1]] * 3,
    )
    found = rsna_score(Boxes.of(answers), 1, 0.5).compute(np.ones((1, 3)))
    assert found[0] == pytest.approx((5 / 8 * 1 / 2 + 0) / 2)
