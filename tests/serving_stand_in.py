"""TensorFlow Serving's REST API, as its source has it, over a SavedModel in the session loader."""

import base64
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tensorflow.compat.v1 as tf

PATH = re.compile(r"/v1/models/([^/:]+)(?:/versions/(\d+)|/labels/(\w+))?(/metadata|:predict)?")


class Failure(Exception):
    """An HTTP status and its message."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            with self.server.lock:
                status, reply = 200, self.server.respond(self.path, body)
        except Failure as failure:
            status, reply = failure.args[0], {"error": failure.args[1]}
        if status == "silence":
            return time.sleep(1)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply, default=bytes.decode).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """Every version is the same SavedModel. ``versions`` gives the changes to each contract."""

    def __init__(self, model):
        super().__init__(("127.0.0.1", 0), Handler)
        self.name, self.session = model.parent.name, tf.Session(graph=tf.Graph())
        with self.session.graph.as_default():
            loaded = tf.saved_model.load(self.session, ["serve"], str(model))
        self.signatures, self.lock = loaded.signature_def, threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1/models/{self.name}"
        self.versions, self.labels, self.max_batch_size = {1: {}}, {}, 32
        self.faults, self.bodies, self.answered = [], [], []
        self.merge_with = []  # another client's instances, which share the next batch
        self.marks_scores = False  # give the version's number as the score
        self.after_answering = lambda: None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.session.close()

    def respond(self, path, body):
        name, number, label, call = PATH.fullmatch(path).groups()
        if name != self.name or not self.versions:
            raise Failure(404, f"Servable not found for request: Latest({name})")
        if not call:  # the status call ignores a label
            listed = [v for v in self.versions if number in (None, str(v))]
            states = [{"version": str(v), "state": "AVAILABLE"} for v in listed]
            return {"model_version_status": states}
        if label and label not in self.labels:
            raise Failure(400, f"Unrecognized servable version label: {label}")
        version = self.labels[label] if label else int(number or max(self.versions))
        if version not in self.versions:
            raise Failure(404, f"Servable not found for request: Specific({name}, {version})")
        if call == "/metadata":
            return {"model_spec": {"name": name, "signature_name": "", "version": str(version)}}
        self.bodies.append(body)
        if self.faults:
            raise Failure(self.faults.pop(), "no")
        return {"predictions": self.predict(version, json.loads(body))}

    def predict(self, version, request):
        signature, own = request.get("signature_name", "serving_default"), request["instances"]
        if len(own) > (most := self.max_batch_size):
            message = f"Task size {len(own)} is larger than maximum input batch size {most}"
            raise Failure(400, message)
        merged, self.merge_with = self.merge_with + own, []
        rows = self.run(self.signatures[signature], merged)[-len(own) :]
        if signature == "contract":
            return [json.dumps(json.loads(row) | self.versions[version]) for row in rows]
        self.answered.append(version)
        self.after_answering()
        return [row | {"score": version} for row in rows] if self.marks_scores else rows

    def run(self, signature, instances):
        """One bad input fails every request that was merged with it."""
        values = [base64.b64decode(x["b64"]) if isinstance(x, dict) else x for x in instances]
        (feed,) = signature.inputs.values()
        fetches = {name: tensor.name for name, tensor in signature.outputs.items()}
        try:
            outputs = self.session.run(fetches, {feed.name: values})
        except (ValueError, tf.errors.InvalidArgumentError) as error:
            raise Failure(400, str(error)) from error
        columns = zip(*(value.tolist() for value in outputs.values()), strict=True)
        return [dict(zip(outputs, row, strict=True)) if row[1:] else row[0] for row in columns]
