import io
import json
import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils
from PIL import Image

from chest_datasets.errors import InputError
from chest_datasets.images import read_frames
from chest_datasets.pixels import resize
from helpers import STORED, encoded, film, films
from keras_pneumonia.exporting import decoding, onnx, saved_model, tflite
from keras_pneumonia.exporting.agreement import compare
from keras_pneumonia.exporting.exporter import Exporter
from keras_pneumonia.models import answer
from keras_pneumonia.runtime.lite import LiteModel
from keras_pneumonia.runtime.predictor import Predictor
from keras_pneumonia.store.folder import open_folder


def test_every_format_blanks_a_refused_image_and_raw_does_not(demo_model):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
    images = np.stack([films(2, 64)[1], noise, np.zeros_like(noise)])
    content = (demo_model / "model.tflite").read_bytes()
    from_onnx = onnx.run(demo_model / "model.onnx", images)
    for outputs in (
        answer.load(demo_model / "model.keras").predict_on_batch(images[..., None]),
        saved_model.run(demo_model, images[..., None], "pixels"),
        LiteModel(content).run_all(images),
        from_onnx,
    ):
        assert outputs["status"].tolist() == [0, 2, 2]
        assert outputs["label"].tolist() == [1, -1, -1]
        assert outputs["score"][0] > 0.8
        assert (outputs["score"][1:] == -1).all() and (outputs["probabilities"][1:] == -1).all()
    for raw in (
        saved_model.run(demo_model, images[..., None], "raw")["probabilities"],
        LiteModel(content, "raw").run_all(images)["probabilities"],
        from_onnx["raw_probabilities"],
    ):
        np.testing.assert_allclose(raw.sum(axis=1), 1, atol=1e-5)


def test_the_serving_signature_reads_files_as_the_reader_does(demo_model):
    picture = np.asarray(Image.fromarray(film("bacterial")).resize((333, 250)))
    with_hot_pixel = picture.astype(np.uint16) * 16
    with_hot_pixel[9, 9] = 65535
    files = [
        encoded(picture, "JPEG"),
        encoded(picture, "JPEG", "RGB"),
        encoded(picture // 3),
        encoded(picture, mode="RGBA"),
        encoded(Image.open(io.BytesIO(encoded(picture, mode="RGB"))).quantize(200)),
        encoded(picture.astype(np.uint16) * 16),
        encoded(picture.astype(np.uint16) * 257),
        encoded(with_hot_pixel),
        encoded(np.zeros_like(picture)),
    ]
    frames = [next(read_frames(file)) for file in files]
    for file, frame in zip(files, frames, strict=True):
        ours = decoding.decode(file, 64).numpy()[..., 0]
        np.testing.assert_allclose(ours, resize(frame.pixels, 64).astype(int), atol=1)
    served = saved_model.run(demo_model, np.array(files, object), "serving_default")
    local = list(map(Predictor(demo_model).answer, frames))
    for name in ("label", "status", "reason"):
        assert [text.decode() for text in served[name]] == [getattr(a, name) or "" for a in local]
    np.testing.assert_allclose(served["score"][:-1], [a.score for a in local[:-1]], atol=0.03)


def test_the_saved_model_runs_without_this_package(demo_model):
    script = """
import sys, numpy as np, tensorflow.compat.v1 as tf
with tf.Session(graph=tf.Graph()) as session:
    raw = tf.saved_model.load(session, ["serve"], sys.argv[1]).signature_def["serving_default"]
    feed = {raw.inputs["image_bytes"].name: [sys.stdin.buffer.read()]}
    print(session.run(raw.outputs["label"].name, feed)[0].decode())
assert "keras_pneumonia" not in sys.modules
"""
    arguments = [sys.executable, "-c", script, demo_model]
    done = subprocess.run(arguments, input=encoded(film("viral")), capture_output=True, check=True)
    assert done.stdout.split() == [b"viral"]


def test_the_tflite_file_is_builtin_and_describes_itself(demo_model):
    model = flatbuffer_utils.read_model(str(demo_model / "model.tflite"))
    assert schema.BuiltinOperator.CUSTOM not in [code.builtinCode for code in model.operatorCodes]
    (entry,) = [m for m in model.metadata if m.name == b"keras_pneumonia"]
    described, card = (
        json.loads(bytes(model.buffers[entry.buffer].data)),
        open_folder(demo_model).card,
    )
    assert described["classes"] == ["normal", "bacterial", "viral"]
    assert described["threshold"] == card.threshold


def test_an_export_that_disagrees_is_not_kept(demo_model, tmp_path, monkeypatch):
    model, card = answer.load(demo_model / "model.keras"), open_folder(demo_model).card
    exporter, convert = Exporter(model, card, films(30, 64)), tflite.Converter.convert

    def with_useless_ranges(self, precision, samples):
        return convert(self, precision, np.zeros_like(samples[:1]))

    monkeypatch.setattr(tflite.Converter, "convert", with_useless_ranges)
    assert exporter.tflite(tmp_path)["precision"] == "int8-weights"

    run = onnx.run
    monkeypatch.setattr(onnx, "run", lambda path, images: run(path, images[::-1]))
    with pytest.raises(InputError, match="ONNX file disagrees"):
        exporter.onnx(tmp_path)


@pytest.mark.parametrize("output", ["label", "findings", "status", "reason"])
def test_any_changed_part_of_a_decision_counts_against_an_export(output):
    folder = open_folder(STORED / "multilabel")
    expected = LiteModel(folder.checked("model.tflite").read_bytes(), "raw").run_all(films(30, 64))
    assert compare(expected, expected, folder.card)["decisions"] == 1
    opposite = expected | {output: 1 - expected[output]}
    assert compare(expected, opposite, folder.card)["decisions"] < 0.2


def test_8_bit_files_of_a_detector_give_nearly_the_float_scores():
    model, images = answer.load(STORED / "detector" / "1" / "model.keras"), films(12, 64)
    converter = tflite.Converter(model, {})
    files = {name: converter.convert(name, images) for name in ("float32", "int8", "int8-weights")}
    found = {name: LiteModel(file, "raw").run_all(images) for name, file in files.items()}
    assert np.ptp(found["float32"]["score"]) > 0.8
    for name in ("int8", "int8-weights"):
        assert len(files[name]) < 0.6 * len(files["float32"])
        np.testing.assert_allclose(found[name]["score"], found["float32"]["score"], atol=0.1)
        # Box scores are not rounded to 8 bits, which would make ties of them.
        assert not np.allclose(found[name]["box_scores"] * 256 % 1, 0, atol=1e-3)
    tensors = Interpreter(model_content=files["int8-weights"]).get_tensor_details()
    rounded = [np.prod(one["shape"]) for one in tensors if one["dtype"] == np.int8]
    assert min(rounded) >= 20_000
