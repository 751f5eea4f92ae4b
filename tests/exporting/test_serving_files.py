from pathlib import Path

import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from keras_pneumonia.exporting import saved_model


def test_warm_up_requests_parse_with_servings_own_messages_and_run(demo_model):
    records = tf.data.TFRecordDataset(str(demo_model / "assets.extra/tf_serving_warmup_requests"))
    requests = [PredictionLog.FromString(r.numpy()).predict_log.request for r in records]
    assert [(r.model_spec.signature_name, *r.inputs) for r in requests] == [
        ("serving_default", "image_bytes"),
        ("pixels", "pixels"),
    ]
    for request in requests:
        (inputs,) = map(tf.make_ndarray, request.inputs.values())
        outputs = saved_model.run(demo_model, inputs, request.model_spec.signature_name)
        assert outputs["score"].tolist() == [-1] * len(inputs)


def test_outputs_are_batch_first_and_no_operator_calls_python(demo_model):
    (graph,) = SavedModel.FromString((demo_model / "saved_model.pb").read_bytes()).meta_graphs
    for name in ("serving_default", "pixels", "raw", "contract"):
        for output in graph.signature_def[name].outputs.values():
            assert output.tensor_shape.dim[0].size == -1
    operators = {op.name for op in graph.meta_info_def.stripped_op_list.op}
    assert "Conv2D" in operators and operators <= set(dir(tf.raw_ops))
    assert not [name for name in operators if "PyFunc" in name]


def test_the_example_config_parses():
    text = (Path(__file__).parents[2] / "tools/serving/models.config").read_text()
    assert text_format.Parse(text, ModelServerConfig()).model_config_list.config[0].name == "chest"
