import numpy as np
import pytest
import tensorflow as tf

from keras_pneumonia.models import chest_check
from keras_pneumonia.models.chest_check import ChestVerdict, PlaceInPicture
from keras_pneumonia.models.detection.anchors import FoldFindings
from keras_pneumonia.recipes.detection import Detection
from keras_pneumonia.training.box_lesson import repeats_of

CHEST = [5.0] + [0.0] * chest_check.TOO_OLD
LATERAL = [0.0, 0, 0.1] + [0.0] * (chest_check.TOO_OLD - 2)


@pytest.mark.parametrize(
    ("logits", "age", "outcome"),
    [
        (CHEST, 3, "younger"),
        (CHEST, 6, "uncertain"),
        (CHEST, 9, "ok"),
        (CHEST, 19, "uncertain"),
        (CHEST, 21, "older"),
        (LATERAL, 60, "lateral"),
    ],
)
def test_the_verdict_by_hand(logits, age, outcome):
    verdict = ChestVerdict([4, 20], 8)(tf.constant([logits]), tf.constant([float(age)]))[0].numpy()
    strangeness = verdict[1:].max() - verdict[0]
    refusal = chest_check.REASONS[verdict[1:].argmax()]
    assert outcome in (refusal if strangeness > 0 else "uncertain" if strangeness > -1 else "ok")


def test_boxes_and_heat_go_back_to_where_the_film_is():
    answer = {
        "boxes": tf.constant([[[0, 0.5, 0.5, 1], [0, 0, 0, 0.0]]]),
        "box_labels": tf.constant([[1, 0]]),
        "heatmap": tf.ones((1, 8, 8)),
    }
    placed = PlaceInPicture()(answer, tf.constant([[0.5, 0.25, 1, 0.75]]), tf.ones(1))
    np.testing.assert_allclose(placed["boxes"][0], [[0.5, 0.5, 0.75, 0.75], [0] * 4])
    expected = np.pad(np.ones((16, 16)), ((8, 8), (16, 0)))
    np.testing.assert_allclose(placed["heatmap"][0], expected, atol=1e-5)


def test_folded_findings_add_their_odds():
    odds = np.array([[[1, 2, 3], [4, 1, 1]]], np.float32)
    outputs = np.concatenate([np.zeros((1, 2, 4), np.float32), np.log(odds)], axis=2)
    folded = np.exp(FoldFindings([1])(outputs)[..., 4:])
    np.testing.assert_allclose(folded, [[[2, 7], [1, 7]]], rtol=1e-5)


def test_repeats_give_each_kind_its_share_and_the_same_views():
    kind = np.repeat([0, 1, 2], [100, 100, 1000])
    is_ap = np.concatenate(
        [np.arange(n) < share * n for n, share in ((100, 0.8), (100, 0.5), (1000, 0.2))]
    )
    settings = Detection(boxed_share=0.35, unboxed_share=0.2, balance_views=True)
    repeats = repeats_of(kind == 0, kind == 2, is_ap, settings)
    totals = np.bincount(kind, repeats)
    assert totals / totals.sum() == pytest.approx([0.35, 0.2, 0.45], abs=0.03)
    assert np.ptp(np.bincount(kind, repeats * is_ap) / totals) < 0.06
